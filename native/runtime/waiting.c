#include "runtime/waiting.h"

#include <sched.h>

enum {
    TURNS_PER_LOOK = 32, // at the clock: about a microsecond of pauses
    SPIN_NS = 800 * 1000,
    BRIEF_SPIN_NS = 2 * 1000,
    YIELD_AFTER_NS = 10 * 1000,
    DISPLACED_NS = 100 * 1000, // a gap between looks that no interrupt explains
    LONG_WAITS_TO_STOP_SPINNING = 4,
    SHORTEST_BACK_OFF_NS = 1000 * 1000,
    LONGEST_BACK_OFF_NS = 256 * 1000 * 1000,
};

// Shared by the process, and only ever a hint, so plain relaxed stores do.
static _Alignas(CACHE_LINE) _Atomic uint64_t crowded_until_ns, back_off_ns;

static THREAD_LOCAL uint8_t long_waits[WAIT_KINDS];

bool machine_is_crowded(uint64_t now_ns) {
    return now_ns < atomic_load_explicit(&crowded_until_ns, memory_order_relaxed);
}

static void note_displacement(uint64_t since_ns, uint64_t now_ns) {
    uint64_t until = atomic_load_explicit(&crowded_until_ns, memory_order_relaxed);
    if (since_ns < until) return;
    uint64_t back_off = atomic_load_explicit(&back_off_ns, memory_order_relaxed);
    back_off = since_ns - until < 4 * SHORTEST_BACK_OFF_NS ? back_off * 4 : SHORTEST_BACK_OFF_NS;
    if (back_off > LONGEST_BACK_OFF_NS) back_off = LONGEST_BACK_OFF_NS;
    atomic_store_explicit(&back_off_ns, back_off, memory_order_relaxed);
    atomic_store_explicit(&crowded_until_ns, now_ns + back_off, memory_order_relaxed);
}

static uint64_t spin_allowance(const struct wait *wait, uint64_t now_ns) {
    const struct wait_policy *policy = wait->policy;
    if (policy->outnumbers_cpus) return 0;
    if (policy->spin_ns != SPIN_ADAPTIVELY) return policy->spin_ns;
    bool is_futile = long_waits[wait->kind] >= LONG_WAITS_TO_STOP_SPINNING;
    return policy->exceeds_quota || is_futile || machine_is_crowded(now_ns) ? BRIEF_SPIN_NS : SPIN_NS;
}

bool wait_spin(struct wait *wait) {
    bool may_spin = wait->policy->spin_ns && !wait->policy->outnumbers_cpus;
    if (may_spin && ++wait->turns % TURNS_PER_LOOK) {
        cpu_relax();
        return true;
    }
    uint64_t now = monotonic_ns();
    if (!wait->started_ns) {
        wait->started_ns = now;
        wait->spin_until_ns = now + spin_allowance(wait, now);
    } else if (now - wait->started_ns > YIELD_AFTER_NS) {
        sched_yield();
        now = monotonic_ns();
        if (now - wait->looked_ns > DISPLACED_NS) {
            note_displacement(wait->looked_ns, now);
            if (wait->policy->spin_ns == SPIN_ADAPTIVELY) return false;
        }
    }
    wait->looked_ns = now;
    return now < wait->spin_until_ns;
}

void wait_step(struct wait *wait) {
    if (!wait->done_spinning) {
        wait->done_spinning = !wait_spin(wait);
    } else if (!wait->announced) {
        atomic_store_explicit(&wait->bell->asleep, 1, memory_order_relaxed);
        full_fence();
        wait->announced = true;
    } else {
        futex_wait(&wait->bell->asleep, 1, wait->timeout_ns);
        wait->announced = false;
    }
}

void wait_finish(struct wait *wait) {
    uint8_t *streak = &long_waits[wait->kind];
    if (!wait->done_spinning) {
        *streak = 0;
        return;
    }
    atomic_store_explicit(&wait->bell->asleep, 0, memory_order_relaxed);
    bool was_long = monotonic_ns() - wait->started_ns > SPIN_NS;
    *streak = !was_long ? 0 : *streak + (*streak < LONG_WAITS_TO_STOP_SPINNING);
}
