#include "openblas/forks.h"
#include "openblas/mutexes.h"
#include "spin/jobs.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define SECOND_NS UINT64_C(1000000000)

enum { DRAINING = 1 << 29, CLOSED = 1 << 30 }; // by one forking thread; the bits below count the calls
enum { QUIET_LOOKS = 20, LOOK_EVERY_US = 5000, QUICK_ANSWER_NS = 100 * 1000 };

static struct door {
    _Alignas(CACHE_LINE) _Atomic uint32_t state;
    _Atomic uint64_t draining_since_ns;
    _Atomic bool may_have_uncounted_calls; // which began before the detours were in place
    _Atomic bool saw_their_round;
} doors[MOST_COPIES];

static THREAD_LOCAL struct {
    bool is_forking;
    bool holds[MOST_COPIES];
    uint8_t depth[MOST_COPIES]; // a door that the thread holds counts, since later fork handlers may make calls
} self;

// A call under way may depend on this one, as when a job makes it. So a call waits only so long for the others to end,
// but the longer, the longer the fork has waited.
static void pass_through(struct door *door, bool has_begun) {
    uint64_t deadline_ns = 0;
    for (uint32_t state = door->state;; state = door->state) {
        if (state & CLOSED) {
            futex_wait(&door->state, state, 0);
            continue;
        }
        if (state & DRAINING && !has_begun) {
            uint64_t since_ns = door->draining_since_ns, now_ns = monotonic_ns();
            if (!deadline_ns) deadline_ns = now_ns + SECOND_NS + (since_ns ? now_ns - since_ns : 0);
            if (now_ns < deadline_ns) {
                futex_wait(&door->state, state, deadline_ns - now_ns);
                continue;
            }
        }
        if (atomic_compare_exchange_weak(&door->state, &state, state + 1)) return;
    }
}

void begin_call(size_t copy, bool is_round) {
    struct door *door = &doors[copy];
    if (self.depth[copy]++) return;
    // Its driver holds a lock, so it has to finish before a fork.
    bool has_begun = is_round && door->may_have_uncounted_calls;
    if (has_begun) door->saw_their_round = true;
    pass_through(door, has_begun);
}

void end_call(size_t copy) {
    struct door *door = &doors[copy];
    if (self.depth[copy] == 1 && --door->state == DRAINING) futex_wake(&door->state, INT_MAX);
    self.depth[copy]--;
}

static void open_door(struct door *door) {
    door->draining_since_ns = 0;
    door->state &= ~(DRAINING | CLOSED);
    futex_wake(&door->state, INT_MAX);
}

// Such calls show only in the pool, whose first worker is the first to get a job.
static void wait_for_uncounted_calls(struct door *door, const struct copy *copy) {
    copy->start_pool(0, 0, 0, 0, 0, 0); // a worker that has ended never looks idle
    for (int quiet_looks = 0; quiet_looks < QUIET_LOOKS; quiet_looks++) {
        usleep(LOOK_EVERY_US);
        uint64_t asked_ns = monotonic_ns();
        copy->await_jobs(1, (long)(long[LARGEST_JOB / sizeof(long)]){0}, 0, 0, 0, 0); // a job of worker 0
        bool was_busy = monotonic_ns() - asked_ns > QUICK_ANSWER_NS;
        if (atomic_exchange(&door->saw_their_round, false) || was_busy) quiet_looks = 0;
    }
    door->may_have_uncounted_calls = false;
}

static void close_door(struct door *door, const struct copy *copy) {
    // An OpenMP build's calls may need a lock that its runtime has taken for this fork. They come to no harm by it.
    uint64_t patience_ns = copy->has_own_pool ? 0 : SECOND_NS;
    for (uint32_t state = door->state;; state = door->state) {
        if (state & (DRAINING | CLOSED))
            futex_wait(&door->state, state, 0);
        else if (atomic_compare_exchange_weak(&door->state, &state, state | DRAINING))
            break;
    }
    uint64_t since_ns = door->draining_since_ns = monotonic_ns();
    if (door->may_have_uncounted_calls) wait_for_uncounted_calls(door, copy);
    for (uint32_t state; state = DRAINING, !atomic_compare_exchange_strong(&door->state, &state, CLOSED);) {
        uint64_t waited_ns = monotonic_ns() - since_ns;
        if (patience_ns && waited_ns >= patience_ns) return;
        futex_wait(&door->state, state, patience_ns ? patience_ns - waited_ns : 0);
    }
}

void hold_calls_if_forking(size_t copy) {
    // A fork from inside a call, by a signal handler, cannot wait for that call.
    if (!self.is_forking || self.depth[copy]) return;
    self.depth[copy]++;
    self.holds[copy] = true;
    close_door(&doors[copy], &copies[copy]);
}

static void before_fork(void) { self.is_forking = true; }

static void after_fork(bool is_child) {
    if (!self.is_forking) return;
    self.is_forking = false;
    for (size_t copy = 0; copy < MOST_COPIES; copy++) {
        bool held = self.holds[copy];
        self.holds[copy] = false;
        self.depth[copy] -= held;
        if (held && is_child) release_mutexes(&copies[copy].image);
        if (is_child && doors[copy].state) doors[copy].state = self.depth[copy] > 0;
        if (held) open_door(&doors[copy]);
    }
}

static void in_parent(void) { after_fork(false); }
static void in_child(void) { after_fork(true); }

// What pthread_atfork calls.
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void), void *library);

// The handler that is registered last runs first, and ours has to say that the fork is one.
static int register_and_follow(void (*before)(void), void (*parent)(void), void (*child)(void), void *library) {
    int error = __register_atfork(before, parent, child, library);
    pthread_atfork(before_fork, in_parent, in_child);
    return error;
}

void watch_forks(const struct copy *copy, bool has_started) {
    watch_mutexes(&copy->image, has_started);
    // Its waits were redirected only if every thread was seen at rest.
    doors[copy - copies].may_have_uncounted_calls =
        has_started && !copy->wait_count && copy->start_pool && copy->await_jobs;
    if (has_started) {
        pthread_atfork(before_fork, in_parent, in_child);
        return;
    }
    struct import import;
    for (size_t cursor = 0; image_next_import(&copy->image, &cursor, &import);)
        if (strcmp(import.name, "__register_atfork") == 0)
            image_rewrite_slot(&copy->image, import.slot, register_and_follow);
}
