// The CPU time that this process may use just now. A cgroup's quota can change while it runs, as when a pod is resized.
#pragma once

#include "base/system.h"

struct capacity {
    unsigned mask_cpus; // of the calling thread
    float quota;        // in CPUs, or 0 where there is none that is tighter than the mask
};

// As read within the last half second, and so cheap enough for every region. Leaves errno alone.
struct capacity capacity_at(uint64_t now_ns);
// The same for threads that are bound to so many CPUs in all.
struct capacity capacity_on(unsigned cpus, uint64_t now_ns);

// For an idle worker, which opens no file (see wait/contention.h). The quota is as some thread last read it.
struct capacity capacity_between_calls(uint64_t now_ns);

// The quota alone, in CPUs, or 0. It is read afresh, since a thread count must not depend on when it was last read.
double present_quota(void);

// How many threads can run at once. A quota is rounded up, or its fraction would go unused.
static inline unsigned usable_cpus(struct capacity capacity) {
    return capacity.quota ? (unsigned)(capacity.quota + 0.999) : capacity.mask_cpus;
}
