// Counts what the runtime did. Each process has counters of its own, which `unspin status --pid` reads as it runs.
// Under `unspin run --stats` it also adds to a copy that its whole tree shares.
#pragma once

#include "base/system.h"

enum counter {
    COUNT_REGIONS,
    COUNT_REGIONS_FOLDED,
    COUNT_REGIONS_RUN_BY_CALLER,
    COUNT_RESCUES,
    COUNT_THREADS_CREATED,
    COUNT_PROCESSES,
    COUNT_OPENBLAS_WAITS,
    COUNT_SPIN_NS,
    // The reasons for passing a region through. Users see these names: PASS_OTHER_RUNTIME as "other-runtime".
    PASS_DISABLED,
    PASS_OTHER_RUNTIME,
    PASS_UNSUPPORTED_SYMBOL,
    PASS_BYPASSING_IMPORT,
    PASS_UNSUPPORTED_SETTING,
    PASS_INSIDE_PASSED_REGION,
    PASS_UNSEEN_LOADS,
    COUNTER_COUNT,
};

// These two take no lock and touch neither errno nor a thread-local.
void count(enum counter counter);
void count_spin_ns(uint64_t spun_ns);

// Records a line of evidence for a reason, such as the library and symbol. Repeats and overflow are dropped.
void note_cause(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Records what became of a copy of OpenBLAS, and counts a wait in one that lasted long enough to adapt.
void note_openblas(const char *path, size_t cured_waits, const char *refusal);
void count_openblas_wait(void);

// Starts counting, also in the tree's counters if there are any. Call when the process loads an OpenMP runtime or
// OpenBLAS.
void stats_attach(void);

// This process's counters, laid out as in stats_layout.h. Null under UNSPIN_NO_METRICS.
EXPORT const void *unspin_counters(void);
EXPORT unsigned long unspin_regions(void);
