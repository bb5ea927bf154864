// A calling thread's team. It outlives its regions, and member i always has the same thread's stack and state.
//
// Members form a tree for waking, barriers and the join, so a member has at most FAN_OUT children to wake or count.
// In a folded team, only some do (folding.h).
#pragma once

#include "base/thread_local.h"
#include "fold/fp_mode.h"
#include "team/apart.h"
#include "team/cancellation.h"
#include "team/folding.h"
#include "team/front.h"
#include "team/tasks.h"
#include "team/work.h"

#include <pthread.h>

// Further fronts share the floating-point history of earlier ones.
#define TRACKED_FRONTS 8

// What changes with every region. It travels in the cache line that wakes the member.
struct job {
    void (*body)(void *); // null tells a worker to end
    void *data;
    uint64_t phase; // never repeats: each region and each barrier takes the next
    uint32_t size;
    uint32_t width;         // of the first phase
    uint32_t root_arrivals; // the root's counter when the region began
    bool may_cancel, may_fold;
};

// What rarely changes between regions. The caller writes it only if it differs, so it stays in every member's cache.
struct plan {
    // The front's decisions.
    const struct front *front;
    uintptr_t client_start, client_length; // the object that holds the region's code
    struct member *enclosing;              // the caller's member in the surrounding team of the same front
    _Atomic unsigned *busy_threads;        // of the whole nest, kept only under OMP_THREAD_LIMIT
    struct settings settings;
    unsigned level, active_level;
    unsigned first_fresh; // the workers from here on count as new threads, which inherit `callers_fp_mode`
    enum binding binding, inner_binding;
    struct placement callers_placement;
    bool may_cancel;

    // Filled in by region_open.
    fp_mode callers_fp_mode;
    struct work *first_work;        // of a combined construct
    struct wait_policy wait_policy; // of the whole team on its own threads
};

struct member {
    // Written by the parent in the tree (release); `poked` by any teammate.
    _Alignas(CACHE_LINE) _Atomic uint64_t mail_phase;
    struct job mail;
    _Atomic uint64_t released_phase;
    _Atomic bool poked;

    _Alignas(CACHE_LINE) struct bell bell;
    struct loan loan;

    // Counts this member and its subtrees as they arrive (acquire-release). The root's counts on without reset.
    _Alignas(CACHE_LINE) _Atomic uint32_t arrivals;
    _Atomic uint32_t guest_arrivals;
    void *_Atomic partial_result; // of a reduction, from when it is ready until a teammate takes it

    // Set as the team grows, between regions.
    _Alignas(CACHE_LINE) struct member *parent, *children[FAN_OUT];
    struct team *team;
    unsigned id;
    pthread_t thread;
    void *(*next_life)(void *), *next_argument; // what the thread runs once it has left the team, if anything
    _Atomic uint32_t has_left;                  // the thread's last write to this record

    // The member's own, but for the fields that work.h and tasks.h mark as shared.
    _Alignas(CACHE_LINE) struct job job;
    uintptr_t client_start, client_length;
    struct member *outer; // this thread's previous member, of any front
    uint64_t phase;       // the job's, plus the barriers passed
    uint32_t root_arrivals;
    uint32_t singles;
    uint32_t width;            // of the present phase
    uint32_t carried_arrivals; // of guests that arrived on its own thread
    uint64_t was_like_caller_ns, random;
    struct wait_policy wait_policy;
    struct placement placement;
    const void *note; // the front's; null as each region begins
    struct work_cursor work;
    struct member_tasks tasks;
};

// What one front's regions have left in the workers. A worker keeps a floating-point mode for each front, as if each
// had threads of its own.
struct history {
    unsigned last_size;        // of the last team above one; 0 while the workers have run none
    unsigned largest_size;     // of any team
    unsigned threads_held;     // that the program's runtime would have now, with the caller
    unsigned registered;       // members that the front has made known to its runtime, where their order matters
    enum binding last_binding; // kept only by a front that reports changes
    fp_mode mode;
    _Atomic bool modes_differ; // set by a worker whose mode is not `mode`
};

struct team {
    _Alignas(CACHE_LINE) struct plan plan;
    struct member *root, **members;
    struct history histories[TRACKED_FRONTS];
    _Alignas(CACHE_LINE) const void *code; // of the present region, if that is known

    _Alignas(CACHE_LINE) _Atomic uint32_t singles;
    void *copy_private;
    struct work *_Atomic first_work, *_Atomic spare_work;

    _Alignas(CACHE_LINE) struct task_queue tasks;
    _Alignas(CACHE_LINE) struct cancellation cancellation;
    _Alignas(CACHE_LINE) struct folding folding;
    _Alignas(CACHE_LINE) struct apart apart;
    _Alignas(CACHE_LINE) _Atomic unsigned busy_threads;
    // Members from here on have been left out, and may never be needed again. A hint: the caller writes it if it
    // differs, and idle workers read it.
    _Alignas(CACHE_LINE) _Atomic unsigned first_left_out;

    // The caller's own.
    _Alignas(CACHE_LINE) unsigned member_count;
    unsigned cpus;            // in the caller's mask when the team last grew, before any binding
    unsigned counted_members; // in region.c's total, for this region
    unsigned rivals;          // other callers that were in regions as this one began
    bool shares_cpus;         // with their members
    size_t stack_size;
    bool threads_are_scarce; // as of when the team last grew
    bool in_region;
    struct team *inner; // for regions that the caller starts inside this one
    // Set by the front as it plans a region.
    struct settings callers_settings;
    bool caller_was_bound;
    const void *league; // the front's record of the `teams` construct that the caller is in, or null
};

// The calling thread's member in the innermost region that we run, or null.
DECLARE_QUICK_THREAD_LOCAL(struct member *, current_member)
#define current_member (*current_member_address())

static inline struct history *history_of(struct team *team, const struct front *front) {
    return &team->histories[front->number % TRACKED_FRONTS];
}

static inline void send_mail(struct member *member, const struct job *job) {
    member->mail = *job;
    atomic_store_explicit(&member->mail_phase, job->phase, memory_order_release);
}

// Rings a member that has to run on its own thread.
static inline void rouse(struct member *member) {
    ring(&member->bell);
    loan_call_home(&member->loan);
}

struct member *member_create(struct team *team, unsigned id);

// Makes `member` the calling thread's, for the job that it holds. The thread's settings stay as they are.
void member_enter(struct member *member);

// Also fits the member's waiting to the number of threads that run.
void member_set_width(struct member *member, unsigned width);

// How many of the team's threads are not asleep, with the caller. For the caller.
unsigned awake_members(const struct team *team);

// The number of the member's ancestor at a level of nesting, or the size of that one's team; -1 for no such level.
int member_ancestry(const struct member *member, int64_t level, bool wants_size);
