// cure_beside SCENARIO STAND_IN RUNTIME: cures a loaded stand-in as unspin.enable() does, beside a troublesome thread.
// Prints how many loops were cured, or why none was.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TRAP_FLAG = 1 << 8, ROUTINE_BYTES = 64, STALLED_TENTHS = 30 };

static long (*routine)(void);
static volatile long *flag;
static volatile int is_ready, is_over, failures, has_stalled, tenths;

// Steps through the loop, and sleeps between its test and its branch. A signal that is sent may never arrive there,
// since a processor can fuse the two.
static void park(int number, siginfo_t *details, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs, place = registers[REG_RIP];
    registers[REG_EFL] |= TRAP_FLAG;
    if (place - (size_t)routine >= ROUTINE_BYTES || memcmp((char *)place - 3, "\x48\x85\xc0\x74", 4)) return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    for (is_ready = 1; !is_over;) usleep(1000);
}

static void *spin(void *unused) {
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = park, .sa_flags = SA_SIGINFO}, NULL);
    __asm__ volatile("int3" ::: "memory");
    return (void *)routine();
}

// During a stall, each reading of the time is a tenth of a second later than the last. Then time stands at zero.
int clock_gettime(clockid_t clock, struct timespec *now) {
    if (!has_stalled || clock != CLOCK_MONOTONIC) return syscall(SYS_clock_gettime, clock, now);
    tenths += tenths < STALLED_TENTHS;
    *now = (struct timespec){tenths % STALLED_TENTHS / 10, tenths % 10 * 100000000};
    return 0;
}

// Like a thread that gets no CPU, the parent of a vfork neither runs nor counts as asleep.
static void *stall(void *unused) {
    if (vfork()) return NULL;
    for (has_stalled = is_ready = 1; tenths < STALLED_TENTHS && !is_over;) usleep(100);
    _exit(0);
}

// Sleeps, so that it is seen asleep, and then works and forks while the loops may be held.
static void *fork_often(void *unused) {
    *flag = is_ready = 1;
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
#define IS(name) !strcmp(arguments[1], name)
    pthread_t thread;
    pthread_create(&thread, NULL, IS("forks") ? fork_often : IS("stalls") ? stall : spin, NULL);
    while (!is_ready) usleep(200);
    usleep(3000);
    char refusal[256];
    long (*cure)(const char *, char *, size_t) = dlsym(runtime, "unspin_cure_copy");
    printf("%ld %s\n", cure(arguments[2], refusal, sizeof refusal), refusal);
    *flag = is_over = 1;
    pthread_join(thread, NULL);
    return failures;
}
