// many_callers LIBRARY [fork | UNSPIN]: hundreds of threads call OpenBLAS at once. Prints how many got a wrong result.
//
// Their matrix cannot be read at first. So each call stops there, with its buffer, until the main
// thread has seen that no more of them arrive.
#define _GNU_SOURCE
#include "any_build.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 64, BYTES = N * N * sizeof(double), CALLERS = 800 };

static double *ones;
static atomic_int started, inside, wrong, may_go_on;
static pthread_t callers[CALLERS];

static void stop(int signal_number, siginfo_t *info, void *context) {
    if ((uintptr_t)info->si_addr - (uintptr_t)ones >= BYTES)
        signal(signal_number, SIG_DFL);
    else
        for (inside++; !may_go_on;) usleep(100000);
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
    may_go_on = 1;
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
    routine *dsyrk = find("dsyrk_");
    for (int i = 0; i < CALLERS; i++) pthread_create(&callers[i], NULL, multiply, dsyrk);
    // Many short looks, so that one pause of the whole machine is not taken for the end of the arrivals.
    for (int before = -1, quiet_looks = 0; quiet_looks < 20; usleep(10000)) {
        quiet_looks = started == CALLERS && inside == before ? quiet_looks + 1 : 0;
        before = inside;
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
}
