// cure_beside SCENARIO STAND_IN RUNTIME: cures a loaded stand-in as unspin.enable() does, beside a troublesome thread.
// Prints how many loops were cured, or why none was.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long (*routine)(void);
static volatile long *flag;
static volatile int is_parked, is_over, failures;

// Sleeps where it interrupted the loop between its test and its branch.
static void park(int number, siginfo_t *details, void *context) {
    const unsigned char *place = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (is_parked || memcmp(place - 3, "\x48\x85\xc0\x74", 4)) return;
    for (is_parked = 1; !is_over;) usleep(1000);
}

static void *spin(void *unused) { return (void *)routine(); }

// Sleeps, so that it is seen asleep, and then works and forks while the loops may be held.
static void *fork_often(void *unused) {
    for (int status; !is_over; failures += wait(&status) < 0 || status) {
        usleep(200);
        for (clock_t end = clock() + CLOCKS_PER_SEC / 500; clock() < end;) continue;
        if (fork()) continue;
        alarm(90);
        _exit(routine() != 1);
    }
    return NULL;
}

int main(int count, char **arguments) {
    void *library = dlopen(arguments[2], RTLD_NOW), *runtime = dlopen(arguments[3], RTLD_NOW | RTLD_GLOBAL);
    routine = dlsym(library, "dgemm_thread_nn");
    flag = dlsym(library, "flag");
    int forks = *flag = strcmp(arguments[1], "forks") == 0;
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = park, .sa_flags = SA_SIGINFO}, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, forks ? fork_often : spin, NULL);
    for (; !forks && !is_parked; usleep(200)) pthread_kill(thread, SIGUSR1);
    usleep(3000);
    char refusal[256];
    long (*cure)(const char *, char *, size_t) = dlsym(runtime, "unspin_cure_copy");
    printf("%ld %s\n", cure(arguments[2], refusal, sizeof refusal), refusal);
    *flag = is_over = 1;
    pthread_join(thread, NULL);
    return failures;
}
