// Preloaded, this makes any machine look like one with CPUS processors, to every way that a library has of asking.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

// The CPUs are far apart, so that no two of them are siblings on the real machine.
#define STEP 8

long __sysconf(int name);

static int fill(size_t size, cpu_set_t *mask) {
    CPU_ZERO_S(size, mask);
    for (int cpu = 0; cpu < CPUS; cpu++) CPU_SET_S(STEP * cpu, size, mask);
    return 0;
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *mask) { return fill(size, mask); }

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *mask) { return fill(size, mask); }

long sysconf(int name) {
    return name == _SC_NPROCESSORS_ONLN ? CPUS : name == _SC_NPROCESSORS_CONF ? STEP * CPUS : __sysconf(name);
}

// On the platforms that unspin supports, these arguments are passed as a variadic call's are.
long any_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");
long any_syscall(long number, long a, long b, long c, long d, long e, long f) {
    static long (*real)(long, ...);
    if (number == SYS_sched_getaffinity) return fill(b, (cpu_set_t *)c) + b;
    if (!real) real = dlsym(RTLD_NEXT, "syscall");
    return real(number, a, b, c, d, e, f);
}
