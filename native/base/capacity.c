#include "base/capacity.h"
#include "base/cgroup.h"

#include <unistd.h>

#define MASK_LIFE_NS (100 * (uint64_t)1000000)
#define QUOTA_LIFE_NS (400 * (uint64_t)1000000)

// Reading it takes several files, so all threads share the answer.
double quota_at(uint64_t now_ns) {
    static _Atomic uint64_t next_reading_ns;
    static _Atomic double quota;
    static _Atomic pid_t reader; // a process, so that a fork leaves no lock behind
    if (now_ns < PEEK(next_reading_ns)) return quota;
    pid_t self = getpid();
    if (atomic_exchange(&reader, self) == self) return PEEK(next_reading_ns) ? quota : cgroup_cpu_quota("");
    quota = cgroup_cpu_quota_again();
    next_reading_ns = now_ns + QUOTA_LIFE_NS;
    reader = 0;
    return quota;
}

struct capacity capacity_on(unsigned cpus, uint64_t now_ns) {
    double quota = quota_at(now_ns);
    return (struct capacity){cpus, quota < cpus ? quota : 0};
}

struct capacity capacity_at(uint64_t now_ns) {
    static THREAD_LOCAL struct {
        struct capacity capacity;
        uint64_t until_ns;
    } known;
    if (likely(now_ns < known.until_ns)) return known.capacity;
    cpu_mask allowed;
    known.capacity = capacity_on(get_affinity(&allowed) ? mask_count(&allowed) : 1, now_ns);
    known.until_ns = now_ns + MASK_LIFE_NS;
    return known.capacity;
}
