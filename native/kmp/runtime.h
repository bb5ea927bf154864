// One of the program's own copies of LLVM's or Intel's runtime.
//
// It keeps the settings, locks, atomics and threadprivate data, none of which depends on a team. To it, each of our
// workers is one more thread of the program's.
#pragma once

#include "base/stats.h"
#include "kmp/entries.h"
#include "loader/loader.h"
#include "openmp/inheritance.h"
#include "openmp/places.h"
#include "openmp/variables.h"
#include "team/region.h"

struct kmp_runtime {
    struct front front;
    unsigned index;                  // in kmp_runtimes
    const struct provider *provider; // null until one is served
    _Atomic bool has_run_regions;    // of its own, which we passed to it
    _Atomic bool has_started;        // so what it read from the environment is known

    int (*get_max_threads)(void), (*get_dynamic)(void), (*get_max_active_levels)(void), (*get_level)(void);
    void (*set_num_threads)(int), (*set_dynamic)(int), (*set_max_active_levels)(int);
    void (*get_schedule)(int *, int *), (*set_schedule)(int, int);
    int32_t (*thread_number)(const struct location *);
    void (*enter_critical)(SITE, void *lock), (*leave_critical)(SITE, void *lock);
    int (*get_proc_bind)(void), (*get_place_num)(void), (*get_num_procs)(void), (*get_thread_limit)(void);
    int (*get_cancellation)(void), (*get_blocktime)(void), (*get_library)(void);
    size_t (*get_stacksize)(void);
    struct places places;
    struct defaults defaults;

    // From the environment.
    _Atomic bool has_read_spin;
    _Atomic uint64_t users_spin_ns; // the front's, but for what libraries ask
    unsigned thread_limit;
    bool always_reduces_in_tree, may_cancel;
    struct level_list threads_by_level, binding_by_level;

    _Atomic bool is_paused, is_kept_busy;
    pthread_once_t start;
};

extern struct kmp_runtime kmp_runtimes[MAX_KMP_RUNTIMES];

// Takes the runtime on if it can, and says whether it did. Call before any code that uses it has run.
bool kmp_serve(const struct provider *provider);

// Null for one that is not served.
struct kmp_runtime *kmp_serving(const struct provider *provider);

// What stands in for one of a runtime's functions, or null.
void *kmp_stand_in(const struct provider *provider, const char *name);

// Set on the first thread of each team of a league. The runtime runs those, and the regions in them.
extern THREAD_LOCAL bool kmp_is_in_league;

// Starts the runtime, as a region would, and reads its settings.
void kmp_start(struct kmp_runtime *kmp);

// Why the calling thread's next region cannot run on our pool, or NO_OBSTACLE.
static inline enum counter kmp_obstacle(struct kmp_runtime *kmp) {
    if (unlikely(!kmp->has_started) && kmp->front.obstacle == NO_OBSTACLE) kmp_start(kmp);
    enum counter obstacle = kmp->front.obstacle;
    bool is_in_league = unlikely(kmp->has_run_regions) && kmp_is_in_league;
    return obstacle == NO_OBSTACLE && is_in_league ? PASS_INSIDE_PASSED_REGION : obstacle;
}

// The runtime that the present entry was called for. Once only, and before anything else that may call an entry.
static inline struct kmp_runtime *kmp_called(void) {
    uint8_t index = door_taken;
    if (likely(!index)) return kmp_runtimes;
    door_taken = 0;
    return &kmp_runtimes[index];
}

static inline const struct kmp_runtime *kmp_of_front(const struct front *front) {
    return (const struct kmp_runtime *)front;
}

static inline const struct kmp_runtime *kmp_of(const struct member *member) {
    return kmp_of_front(member->team->plan.front);
}

// The calling thread's member, if the innermost region of this runtime is ours.
static inline struct member *kmp_member(const struct kmp_runtime *kmp) {
    struct member *member = member_of_front(&kmp->front);
    // We never start a region inside one of the runtime's own, so if there is one, it is the innermost.
    bool may_be_theirs = atomic_load_explicit(&kmp->has_run_regions, memory_order_relaxed);
    return unlikely(may_be_theirs) && member && kmp->get_level() ? NULL : member;
}
