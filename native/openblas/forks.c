#include "openblas/forks.h"
#include "libraries/openblas_jobs.h"
#include "openblas/mutexes.h"
#include "spin/sleepers.h"

#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SECOND_NS UINT64_C(1000000000)

// The bits below these count the calls. tests/model/door.pml checks the protocol.
enum {
    DRAINING = 1 << 28, // one forking thread waits for the calls to end
    CLOSED = 1 << 29,   // and has seen them end
    STOPPING = 1 << 30, // a call that got past the closed door is ending the workers again
};
enum { LOOKS_PER_SECOND = 16, LONGEST_FORK_S = 10, PATIENCE_PER_CPU_TIME = 8 };
enum { QUIET_LOOKS = 20, LOOK_EVERY_US = 5000, QUICK_ANSWER_NS = 100 * 1000 };

static struct door {
    _Alignas(CACHE_LINE) _Atomic uint32_t state;
    _Atomic uint64_t draining_since_ns;
    // Since when the forking thread has been in code that is not ours, or 0, and its CPU time then.
    _Atomic uint64_t left_alone_ns, forker_had_run_ns;
    _Atomic clockid_t forker_clock;
    _Atomic bool may_have_uncounted_calls; // which began before the detours were in place
    _Atomic bool saw_their_round;
} doors[MOST_COPIES];

static THREAD_LOCAL struct {
    bool is_forking;
    bool holds[MOST_COPIES], is_calling[MOST_COPIES];
} self;

// A later fork handler may wait for the very thread that the door stops, as for a lock that it holds. A fork that is
// merely large uses CPU time meanwhile.
static bool fork_is_stuck(struct door *door) {
    uint64_t since_ns = door->left_alone_ns;
    if (!since_ns) return false;
    uint64_t waited_ns = monotonic_ns() - since_ns;
    if (waited_ns < SECOND_NS) return false;
    struct timespec run;
    if (clock_gettime(door->forker_clock, &run)) return true;
    uint64_t run_ns = run.tv_sec * SECOND_NS + run.tv_nsec - door->forker_had_run_ns;
    return run_ns < waited_ns / PATIENCE_PER_CPU_TIME || waited_ns > LONGEST_FORK_S * SECOND_NS;
}

// A call under way may depend on this one, as when a job makes it. So a call waits only so long for the others to end,
// but the longer, the longer the fork has waited. The forking thread's own handlers may make calls too.
static void pass_through(struct door *door, bool has_begun, bool holds) {
    uint64_t deadline_ns = 0;
    for (uint32_t state = door->state;; state = door->state) {
        if (state & STOPPING || (state & CLOSED && !holds && !fork_is_stuck(door))) {
            futex_wait(&door->state, state, state & STOPPING ? 0 : SECOND_NS / LOOKS_PER_SECOND);
            continue;
        }
        if (state & DRAINING && !has_begun && !holds) {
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

// The child would take the restarted workers for its own.
static void stop_pool_again(struct door *door, const struct copy *copy) {
    if (!atomic_compare_exchange_strong(&door->state, &(uint32_t){CLOSED}, CLOSED | STOPPING)) return;
    int could_be_cancelled;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &could_be_cancelled);
    pool_function(copy, STOPS_POOL)(0, 0, 0, 0, 0, 0);
    door->state &= ~STOPPING;
    futex_wake(&door->state, INT_MAX);
    pthread_setcancelstate(could_be_cancelled, NULL);
}

static void leave(void *ending) {
    const struct call *call = ending;
    struct door *door = &doors[call->copy];
    uint32_t state = call->is_counted ? --door->state : 0;
    if (state == DRAINING) futex_wake(&door->state, INT_MAX);
    if (state == CLOSED && pool_function(&copies[call->copy], STOPS_POOL)) stop_pool_again(door, &copies[call->copy]);
    self.is_calling[call->copy] = false;
}

// Unlike pthread_cleanup_push's, these handlers run at a longjmp too.
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *, void (*handler)(void *), void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *, int runs_handler);
USE_FIRST_VERSION(_pthread_cleanup_push);
USE_FIRST_VERSION(_pthread_cleanup_pop);

void begin_call(struct call *call, size_t copy, bool is_round) {
    struct door *door = &doors[copy];
    *call = (struct call){.copy = copy};
    if (self.is_calling[copy]) return;
    _pthread_cleanup_push(&call->cleanup, leave, call);
    self.is_calling[copy] = true;
    // Its driver holds a lock, so it has to finish before a fork.
    bool has_begun = is_round && door->may_have_uncounted_calls;
    if (has_begun) door->saw_their_round = true;
    pass_through(door, has_begun, self.holds[copy]);
    call->is_counted = true;
}

void end_call(struct call *call) {
    if (call->is_counted) _pthread_cleanup_pop(&call->cleanup, true);
}

static void open_door(struct door *door) {
    door->draining_since_ns = door->left_alone_ns = 0;
    door->state &= ~(DRAINING | CLOSED);
    futex_wake(&door->state, INT_MAX);
}

// Such calls show only in the pool, whose first worker is the first to get a job.
static void wait_for_uncounted_calls(struct door *door, const struct copy *copy) {
    pool_function(copy, STARTS_POOL)(0, 0, 0, 0, 0, 0); // a worker that has ended never looks idle
    for (int quiet_looks = 0; quiet_looks < QUIET_LOOKS; quiet_looks++) {
        usleep(LOOK_EVERY_US);
        uint64_t asked_ns = monotonic_ns();
        pool_function(copy, AWAITS_JOBS)(1, (long)(long[LARGEST_JOB / sizeof(long)]){0}, 0, 0, 0,
                                         0); // a job of worker 0
        bool was_busy = monotonic_ns() - asked_ns > QUICK_ANSWER_NS;
        if (atomic_exchange(&door->saw_their_round, false) || was_busy) quiet_looks = 0;
    }
    door->may_have_uncounted_calls = false;
}

static void close_door(struct door *door, const struct copy *copy) {
    // An OpenMP build's calls may need a lock that its runtime has taken for this fork. They come to no harm by it.
    uint64_t patience_ns = copy->has_own_pool ? 0 : SECOND_NS;
    for (uint32_t state = door->state;; state = door->state) {
        if (state & (DRAINING | CLOSED | STOPPING))
            futex_wait(&door->state, state, 0);
        else if (atomic_compare_exchange_weak(&door->state, &state, state | DRAINING))
            break;
    }
    uint64_t since_ns = monotonic_ns();
    door->draining_since_ns = since_ns;
    if (door->may_have_uncounted_calls) wait_for_uncounted_calls(door, copy);
    for (uint32_t state; state = DRAINING, !atomic_compare_exchange_strong(&door->state, &state, CLOSED);) {
        uint64_t waited_ns = monotonic_ns() - since_ns;
        if (patience_ns && waited_ns >= patience_ns) return;
        futex_wait(&door->state, state, patience_ns ? patience_ns - waited_ns : 0);
    }
}

static void time_held_doors(uint64_t now_ns) {
    clockid_t clock = cpu_clock_of(syscall(SYS_gettid));
    uint64_t run_ns = clock_ns(clock);
    for (size_t copy = 0; copy < MOST_COPIES; copy++) {
        if (!self.holds[copy]) continue;
        doors[copy].forker_clock = clock;
        doors[copy].forker_had_run_ns = run_ns;
        doors[copy].left_alone_ns = now_ns;
    }
}

void hold_calls_if_forking(size_t copy) {
    // A fork from inside a call, by a signal handler, cannot wait for that call.
    if (!self.is_forking || self.is_calling[copy] || self.holds[copy]) return;
    time_held_doors(0);           // a long call in this copy is no reason to pass another's door
    self.is_calling[copy] = true; // nor does a signal handler's call wait for this thread
    close_door(&doors[copy], &copies[copy]);
    self.holds[copy] = true;
    self.is_calling[copy] = false;
    time_held_doors(monotonic_ns());
}

static void before_fork(void) { self.is_forking = true; }

static void after_fork(bool is_child) {
    if (!self.is_forking) return;
    self.is_forking = false;
    for (size_t copy = 0; copy < MOST_COPIES; copy++) {
        bool held = self.holds[copy];
        self.holds[copy] = false;
        if (held && is_child) release_mutexes(&copies[copy].image);
        if (is_child && doors[copy].state) doors[copy].state = self.is_calling[copy];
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
        has_started && !copy->wait_count && pool_function(copy, STARTS_POOL) && pool_function(copy, AWAITS_JOBS);
    if (has_started) {
        pthread_atfork(before_fork, in_parent, in_child);
        return;
    }
    image_rewrite_import(&copy->image, "__register_atfork", register_and_follow);
}
