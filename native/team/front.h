// All that a team knows of the ABI in front of it. A front has one of these for each runtime of the program's that it
// stands in for. It decides each region's plan (team.h), and cuts loops into chunks itself (work.h).
#pragma once

#include "base/stats.h"

#include <string.h>

// What OpenMP keeps for each task, and a program can change. Teams only carry it from one thread to another.
struct settings {
    int threads, dynamic, schedule, chunk, nesting;
};

// The values of omp_proc_bind_t.
enum binding { BIND_OFF, BIND_TRUE, BIND_PRIMARY, BIND_CLOSE, BIND_SPREAD };

// A member's place, and the places that teams nested in it may use.
struct placement {
    int place, partition_start, partition_length;
};

#define NO_OBSTACLE COUNT_REGIONS

struct front {
    _Atomic enum counter obstacle; // why none of its regions can run on our pool, or NO_OBSTACLE
    bool ends_left_out_threads;    // as its runtime does when a team shrinks, or a nested one ends
    unsigned number;               // from front_number
    unsigned bound_cpus;           // that teams have where the runtime pins their caller for good, or else 0
    size_t stack_size;             // of workers; 0 for the default
    _Atomic uint64_t spin_ns;      // as in a wait_policy

    // The calling thread's settings.
    void (*read_settings)(const struct front *front, struct settings *settings);
    void (*apply_settings)(const struct front *front, const struct settings *wanted);

    // Used only under a plan that has a binding.
    struct placement (*place_member)(const struct front *front, struct placement caller, enum binding binding,
                                     unsigned team_size, unsigned id);
    void (*bind_to_place)(const struct front *front, int place);
    cpu_mask unbound_cpus; // where a worker returns to afterwards
};

static inline bool same_settings(const struct settings *first, const struct settings *second) {
    return memcmp(first, second, sizeof *first) == 0;
}

static inline void apply_settings(const struct front *front, const struct settings *wanted) {
    front->apply_settings(front, wanted);
}

// The next number, whichever ABI asks. Call it from the loader's callbacks, which run one at a time.
unsigned front_number(void);

// Which fronts' regions have run on workers, and so may have left state in them.
void front_note_workers(const struct front *front);
bool front_has_used_workers(const struct front *front);
bool other_fronts_have_used_workers(const struct front *front);
void fronts_after_fork(void);
