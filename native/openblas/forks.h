// Makes a fork wait for the threaded calls that are under way, and later calls wait for the fork.
//
// OpenBLAS ends its workers before each fork, whatever they are doing. The wait comes at just that moment, and not in a
// handler of our own, so the program's handlers keep their order with it.
#pragma once

#include "libraries/libraries.h"

#include <pthread.h>

struct call {
    size_t copy;
    bool is_counted;
    struct _pthread_cleanup_buffer cleanup;
};

// Call once a copy has its detours.
void watch_forks(const struct copy *copy, bool has_started);

// Around each threaded call. They nest, and a longjmp or the thread's end also ends them. `is_round` is for the jobs of
// a level-3 driver.
void begin_call(struct call *call, size_t copy, bool is_round);
void end_call(struct call *call);

// Call before a copy ends its workers. If that is for a fork, calls wait from here until it is over or stuck.
void hold_calls_if_forking(size_t copy);
