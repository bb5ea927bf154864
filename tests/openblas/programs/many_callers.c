// many_callers LIBRARY [fork | UNSPIN]: hundreds of threads call OpenBLAS at once. Prints how many got a wrong result.
//
// Their matrix cannot be read at first. So each call stops there, with its buffer, until the main
// thread has seen that no more of them arrive.
#define _GNU_SOURCE
#include "any_build.h"

#include <glob.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 64, BYTES = N * N * sizeof(double), CALLERS = 800, QUIET_LOOKS = 20 };

static double *ones;
static atomic_int started, inside, wrong;
static sem_t may_go_on;
static pthread_t callers[CALLERS];

static void stop(int signal_number, siginfo_t *info, void *context) {
    if ((uintptr_t)info->si_addr - (uintptr_t)ones >= BYTES)
        signal(signal_number, SIG_DFL);
    else
        for (inside++; sem_wait(&may_go_on);) continue;
}

static void *multiply(void *dsyrk) {
    double *product = calloc(1, BYTES), one = 1, zero = 0;
    int64_t n = N;
    started++;
    ((routine *)dsyrk)("L", "N", &n, &n, &one, ones, &n, &zero, product, &n);
    wrong += product[0] != N || product[N * N - 1] != N;
    return NULL;
}

static void release_callers(void) {
    mprotect(ones, BYTES, PROT_READ);
    for (int i = 0; i < CALLERS; i++) sem_post(&may_go_on);
}

static int threads_awake(void) {
    glob_t paths;
    int awake = 0;
    glob("/proc/self/task/*/stat", GLOB_NOSORT, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char state = 'R';
        FILE *file = fopen(paths.gl_pathv[i], "r");
        if (file) fscanf(file, "%*[^)]) %c", &state), fclose(file);
        awake += state != 'S';
    }
    globfree(&paths);
    return awake;
}

int main(int count, char **arguments) {
    const char *option = count > 2 ? arguments[2] : "";
    library = dlopen(arguments[1], RTLD_NOW);
    set_threads(1);
    char refusal[512];
    if (*option == '/')
        ((long (*)(const char *, char *, size_t))dlsym(dlopen(option, RTLD_NOW), "unspin_cure_copy"))(
            arguments[1], refusal, sizeof refusal);
    ones = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < N * N; i++) ones[i] = 1;
    mprotect(ones, BYTES, PROT_NONE);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = stop, .sa_flags = SA_SIGINFO}, NULL);
    sem_init(&may_go_on, 0, 0);
    routine *dsyrk = find("dsyrk_");
    for (int i = 0; i < CALLERS; i++) pthread_create(&callers[i], NULL, multiply, dsyrk);
    // A caller that lacks a CPU may hold a lock that keeps the others from arriving. It shows by being awake, except in
    // an OpenMP build, where some spin until they are released.
    int uses_openmp = ((int (*)(void))find("openblas_get_parallel"))() == 2;
    for (int before = -1, quiet_looks = 0; quiet_looks < QUIET_LOOKS; usleep(10000)) {
        quiet_looks = started == CALLERS && inside == before ? quiet_looks + 1 : 0;
        before = inside;
        if (quiet_looks == QUIET_LOOKS - 1 && !uses_openmp && threads_awake() > 1) quiet_looks = 0;
    }
    int status = 0;
    if (!strcmp(option, "fork") && fork() == 0) { // while every buffer is out
        release_callers();
        multiply(dsyrk);
        _exit(wrong);
    }
    wait(&status);
    release_callers();
    for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
    printf("%d\n", wrong + (status != 0));
    return wrong != 0; // where older releases crash, newer ones leave the product out
}
