#include "openblas/turns.h"
#include "base/stats.h"
#include "libraries/libraries.h"
#include "openblas/timeout.h"
#include "spin/gate.h"
#include "wait/waiting.h"

#include <limits.h>

enum {
    SHORTEST_NAP_NS = 20 * 1000,
    CROWDED_NAP_NS = 500 * 1000, // long enough for the kernel to move work here
    LONGEST_NAP_NS = 2 * 1000 * 1000,
    NAPS_PER_WAIT_SO_FAR = 16,
    LONGEST_SEARCH_STEP_NS = 20 * 1000,
    CENSUS_NS = 64 * 1000 * 1000,
};

// A library does not say how large its team is, so its threads are counted as they wait.
static struct pool {
    _Alignas(CACHE_LINE) _Atomic uint32_t census, threads; // of that census, or of the one before if that had more
    _Atomic uint32_t counted;
    bool has_users_timeout;
} pools[MOST_COPIES];

// OpenBLAS wakes nobody who waits inside a call. But whoever ends such a wait soon comes to one of their own, and
// rings.
static _Alignas(CACHE_LINE) struct bell nappers;

static THREAD_LOCAL struct wait current;
static THREAD_LOCAL struct wait_policy policy;

void choose_policy(size_t copy) {
    pools[copy].has_users_timeout = copies[copy].description == &openblas && user_chose_timeout();
    capacity_at(coarse_ns()); // the first reading allocates, which is best not done inside a wait
}

static THREAD_LOCAL uint32_t counted_in[MOST_COPIES];

// A pool may start new threads for each call.
void on_waiters_end(void) {
    for (size_t copy = 0; copy < MOST_COPIES; copy++) {
        if (!counted_in[copy] || counted_in[copy] != PEEK(pools[copy].census)) continue;
        uint32_t counted = PEEK(pools[copy].counted);
        while (counted && !atomic_compare_exchange_weak(&pools[copy].counted, &counted, counted - 1)) continue;
    }
}

static unsigned count_threads(size_t copy, uint64_t now_ns) {
    struct pool *pool = &pools[copy];
    uint32_t census = now_ns / CENSUS_NS;
    if (unlikely(counted_in[copy] != census)) {
        counted_in[copy] = census;
        if (atomic_exchange(&pool->census, census) != census) HINT(pool->threads, atomic_exchange(&pool->counted, 0));
        uint32_t counted = ++pool->counted;
        if (counted > PEEK(pool->threads)) HINT(pool->threads, counted);
    }
    return larger(PEEK(pool->threads), 2);
}

static void begin_wait(size_t copy, enum wait_kind kind) {
    // The end of the last one is not seen. Its length matters only if it slept, and then this is near enough.
    static THREAD_LOCAL struct bell unused;
    current.looked_ns = 0;
    if (current.policy) wait_finish(&current);
    uint64_t now_ns = coarse_ns();
    uint64_t spin_ns = kind == WAIT_FOR_REGION && pools[copy].has_users_timeout ? SPIN_FOREVER_NS : SPIN_ADAPTIVELY;
    struct capacity capacity = kind == WAIT_FOR_REGION ? capacity_between_calls(now_ns) : capacity_at(now_ns);
    policy = (struct wait_policy){spin_ns, count_threads(copy, now_ns), capacity, .is_foreign = true};
    current = (struct wait){.bell = &unused, .policy = &policy, .kind = kind};
    count_openblas_wait();
    if (PEEK(nappers.asleep)) wake_sleepers(&nappers, INT_MAX);
}

// A ring may come late, so on a CPU that nobody else wants, each nap is short beside the wait so far.
static void nap(struct wait *wait) {
    if ((wait->announced = !wait->announced)) {
        nappers.asleep = 1; // and the loop tests its condition once more
        return;
    }
    uint64_t length_ns = (monotonic_ns() - wait->started_ns) / NAPS_PER_WAIT_SO_FAR;
    length_ns += wait->is_contended ? CROWDED_NAP_NS : SHORTEST_NAP_NS;
    sleep_on(&nappers, smaller(length_ns, LONGEST_NAP_NS));
}

// A search for a free worker does not say when one wait ends and the next begins, but no lap of it is slow.
static bool starts_a_wait(unsigned turn, unsigned seen) {
    static THREAD_LOCAL unsigned last_loop;
    unsigned loop = turn & ~(TURN_FIRST | TURN_EXPIRED | TURN_YIELDED);
    bool is_another = loop != last_loop || !current.policy;
    last_loop = loop;
    if (is_another) return true;
    return turn & TURN_SEARCH ? monotonic_ns() - current.looked_ns > LONGEST_SEARCH_STEP_NS : seen & TURN_FIRST;
}

bool on_spin_turn(unsigned turn, struct turn_state *state) {
    bool is_idle = turn & TURN_TIMED;
    if (starts_a_wait(turn, state->seen))
        begin_wait(turn >> TURN_COPY_SHIFT, is_idle ? WAIT_FOR_REGION : WAIT_FOR_TEAMMATE);
    if (!current.done_spinning) current.done_spinning = !wait_look(&current);
    *state = (struct turn_state){current.done_spinning ? 0 : wait_quick_turns(&current), 0};
    if (is_idle) return current.done_spinning || (policy.spin_ns != SPIN_ADAPTIVELY && turn & TURN_EXPIRED);
    if (current.done_spinning) nap(&current);
    if (turn & TURN_SEARCH) current.looked_ns = monotonic_ns();
    return false;
}
