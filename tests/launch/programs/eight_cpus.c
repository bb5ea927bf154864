// Preloaded, this makes any machine look like one with 8 CPUs, so that budgets and shares can differ from 1.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>

// Far apart, so that no two of them are siblings on the real machine.
static int fill(size_t size, cpu_set_t *mask) {
    CPU_ZERO_S(size, mask);
    for (int i = 0; i < 8; i++) CPU_SET_S(8 * i, size, mask);
    return 0;
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *mask) { return fill(size, mask); }

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *mask) { return fill(size, mask); }

static long (*real_syscall)(long, ...);

// On the platforms that unspin supports, these arguments are passed as a variadic call's are.
long syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_sched_getaffinity) return fill(b, (cpu_set_t *)c) + b;
    if (!real_syscall) real_syscall = dlsym(RTLD_NEXT, "syscall");
    return real_syscall(number, a, b, c, d, e, f);
}
