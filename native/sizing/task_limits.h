// How many threads a pool can start under pids.max, `ulimit -u` or a seccomp filter.
//
// Counts follow from the limit alone, by the rule of unspin/system/task_limits.py, so that a run repeats. What others
// hold of it matters only where a pool could not start at all, and then every later pool gets one thread.
#pragma once

#include "base/system.h"

// The tighter of pids.max and `ulimit -u`; 0 if there is neither.
uint64_t task_limit(void);

// The most threads for each pool in each of so many workers; 0 for no limit.
unsigned threads_within(uint64_t limit, unsigned workers);

// Call before a pool gets its count, with the threads that it and those before it have yet to start.
void check_that_threads_start(unsigned threads);
bool threads_were_checked(void);

// Whether a check has failed.
bool is_out_of_threads(void);
