#include "base/capacity.h"
#include "base/cgroup.h"

#include <unistd.h>

#define MASK_LIFE_NS (100 * (uint64_t)1000000)
#define QUOTA_LIFE_NS (400 * (uint64_t)1000000)

// Reading it takes several files, so all threads share the answer.
static _Atomic double quota;
static _Atomic uint64_t next_reading_ns;

// False if another thread is doing so.
static bool read_quota(uint64_t now_ns) {
    static _Atomic pid_t reader; // a process, so that a fork leaves no lock behind
    pid_t self = getpid();
    if (atomic_exchange(&reader, self) == self) return false;
    quota = cgroup_cpu_quota_again();
    next_reading_ns = now_ns + QUOTA_LIFE_NS;
    reader = 0;
    return true;
}

double present_quota(void) { return read_quota(coarse_ns()) ? quota : cgroup_cpu_quota(""); }

static double quota_at(uint64_t now_ns) {
    if (unlikely(now_ns >= PEEK(next_reading_ns))) read_quota(now_ns);
    return quota;
}

static unsigned mask_cpus_at(uint64_t now_ns) {
    static THREAD_LOCAL struct {
        unsigned cpus;
        uint64_t until_ns;
    } known;
    if (likely(now_ns < known.until_ns)) return known.cpus;
    cpu_mask allowed;
    known.until_ns = now_ns + MASK_LIFE_NS;
    return known.cpus = get_affinity(&allowed) ? mask_count(&allowed) : 1;
}

static struct capacity capacity_of(unsigned cpus, double cpus_by_quota) {
    return (struct capacity){cpus, cpus_by_quota < cpus ? cpus_by_quota : 0};
}

struct capacity capacity_at(uint64_t now_ns) {
    return capacity_on(mask_cpus_at(now_ns), now_ns);
}

struct capacity capacity_on(unsigned cpus, uint64_t now_ns) {
    return capacity_of(cpus, quota_at(now_ns));
}

struct capacity capacity_between_calls(uint64_t now_ns) {
    return capacity_of(mask_cpus_at(now_ns), quota);
}
