// The program's own copy of LLVM's or Intel's runtime. A process has one, or else everything passes through.
//
// It keeps the settings, locks, atomics and threadprivate data, none of which depends on a team. To it, each of our
// workers is one more thread of the program's.
#pragma once

#include "base/stats.h"
#include "kmp/entries.h"
#include "loader/loader.h"
#include "team/region.h"

#define KMP_NO_OBSTACLE COUNT_REGIONS

struct kmp_runtime {
    struct front front;
    const struct provider *provider; // null until one is served
    _Atomic enum counter obstacle;   // why no region can run on our pool; never lifted
    _Atomic bool has_run_regions;    // of its own, which we passed to it

    int (*get_max_threads)(void), (*get_dynamic)(void), (*get_max_active_levels)(void), (*get_level)(void);
    void (*set_num_threads)(int), (*set_dynamic)(int), (*set_max_active_levels)(int);
    void (*get_schedule)(int *, int *), (*set_schedule)(int, int);
    int32_t (*thread_number)(const struct location *);
    void (*enter_critical)(SITE, void *lock), (*leave_critical)(SITE, void *lock);
};

extern struct kmp_runtime kmp;

// Takes the runtime on if it can, and says whether it did. Call before any code that uses it has run.
bool kmp_serve(const struct provider *provider);

void kmp_set_obstacle(enum counter reason);

// Why no region can run on our pool, or KMP_NO_OBSTACLE. The first call starts the runtime, as a region would.
enum counter kmp_obstacle(void);

// The calling thread's member, if the innermost region of this runtime is ours.
static inline struct member *kmp_member(void) {
    struct member *member = member_of_front(&kmp.front);
    // We never start a region inside one of the runtime's own, so if there is one, it is the innermost.
    bool may_be_theirs = atomic_load_explicit(&kmp.has_run_regions, memory_order_relaxed);
    return unlikely(may_be_theirs) && member && kmp.get_level() ? NULL : member;
}
