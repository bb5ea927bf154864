// The CPU budget of the calling thread, by the formula of unspin/system/budget.py.
#pragma once

#include "base/system.h"

struct budget {
    unsigned logical_cpus; // in the affinity mask; 0 if unknown
    unsigned threads;      // at least 1
};

// `root` is the folder that holds sys/ and proc/: "" for the live system.
struct budget read_budget(const char *root, const cpu_mask *allowed);

// The calling thread's mask as the pools see it: through libc, and so through any preload that answers in its place.
bool get_pools_mask(cpu_mask *mask);

// A plain positive decimal number, or 0.
unsigned parse_count(const char *text);
unsigned count_in(const char *variable);

// The lesser of two counts, of which 0 means no limit.
static inline unsigned tighter(unsigned count, unsigned limit) {
    return limit && (!count || limit < count) ? limit : count;
}

// Adds the CPUs of a list in the kernel's form, such as 0-3,8.
void add_cpu_list(cpu_mask *mask, const char *list);

// Adds a CPU and its SMT siblings. One whose siblings cannot be read counts as a core.
void add_core(const char *root, cpu_mask *mask, unsigned cpu);
unsigned count_cores(const char *root, const cpu_mask *allowed);

// The cgroup's present quota, rounded up; 0 if there is none.
unsigned quota_threads(const char *root);
