// The rule for every default count: a pool is lowered to the process's CPUs only where its extra threads are costly.
// It reads nothing that differs from run to run, such as the load, since a count decides the bits.
#pragma once

#include "sizing/share.h"

// In the order of Counts, in the start-up package's budget.py.
struct counts {
    struct share share;
    unsigned openmp, openblas, tbb, other;
};

// For each of `workers` processes that divide `whole`.
struct counts counts_among(struct share whole, unsigned workers);

// This process's.
struct counts own_counts(void);
// The same for a pool that may be the first: one thread each, if no other can start.
struct counts own_startable_counts(void);

// Whether OpenMP's teams would be folded, as far as the variables and the loaded runtimes tell.
bool teams_can_fold(void);

// For the start-up package: counts_among, as words. With no `cpus`, it is this process's share that is divided.
EXPORT const char *unspin_counts(int cpus, int most, int workers);

// The most threads that limits on tasks leave a pool; 0 if there are none.
EXPORT int unspin_startable_threads(void);

// Replaces this process's counts. Zeros give it back those of the rule.
EXPORT void unspin_take_counts(int openmp, int openblas, int tbb, int other);

// Whether they were asked for, and so hold on a machine of any size.
bool counts_are_chosen(void);
