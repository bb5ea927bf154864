// Stands in for what native/wait asks of the system, so that its tests depend on no real machine.
#include "base/system.h"

#include <sys/resource.h>

static uint64_t now_ns = 1000 * 1000 * 1000, spun_ns, surcharge_ns;
static bool is_sandboxed; // as under gVisor, where the kernel counts nothing
static THREAD_LOCAL struct {
    uint64_t queued_ns;
    long preemptions, sleeps;
} counts = {1, 0, 1};

static inline void lose_the_cpu(uint64_t length_ns) {
    counts.queued_ns += length_ns;
    counts.preemptions++;
}

static inline uint64_t queued_ns(void) { return is_sandboxed ? 0 : counts.queued_ns; }

uint64_t monotonic_ns(void) { return now_ns; }

uint64_t coarse_ns(void) { return now_ns - now_ns % 1000000; }

// Read only by threads that have not slept since the last time.
uint64_t cpu_time_of(pid_t thread) { return now_ns - counts.queued_ns; }

uint64_t system_call_surcharge_ns(void) { return surcharge_ns; }

pid_t own_thread_id(void) { return 7; }

void count_spin_ns(uint64_t length_ns) { spun_ns += length_ns; }

long call_kernel(long getrusage, long who, long usage, long third, long fourth) {
    if (!is_sandboxed)
        *(struct rusage *)usage = (struct rusage){.ru_nvcsw = counts.sleeps, .ru_nivcsw = counts.preemptions};
    return 0;
}
