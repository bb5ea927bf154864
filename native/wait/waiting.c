#include "wait/waiting.h"

#include <sched.h>

enum {
    TURNS_PER_LOOK = 16, // at the clock
    SPIN_NS = 750 * 1000,
    PATIENT_SPIN_NS = 8 * 1000 * 1000,
    BRIEF_SPIN_NS = 12 * 1000, // about the CPU time of sleeping and being woken
    FIRST_YIELD_NS = 5 * 1000,
    FIRST_YIELD_APART_NS = 10 * 1000,
    FIRST_YIELD_KEPT_APART_NS = 50 * 1000, // much later, and two crowded teams stop taking turns as wholes
    YIELD_EVERY_NS = 20 * 1000,
    LONG_WAITS_TO_STOP_SPINNING = 4,
    QUICK_YIELDS_TO_SPIN_AGAIN = 2,
    MOST_HANDOVERS = 8,
    WORTH_SLEEPING_NS = 200 * 1000, // a wait beside which the cost of sleeping is small
    SLEEPY_SPELL_NS = 20 * 1000 * 1000,
    SHORTEST_BACK_OFF_NS = 500 * 1000,
    LONGEST_BACK_OFF_NS = 128 * 1000 * 1000,
    YARDSTICK_LIFE_NS = 250 * 1000 * 1000,
    SYSTEM_CALLS_PER_YIELD = 3, // what a yield on a free CPU costs at most
};

// Shared by the process. They are only hints, so lost updates do no harm.
static _Alignas(CACHE_LINE) _Atomic uint64_t crowded_until_ns, back_off_ns, quickest_yield_ns = SPIN_NS,
                                                                            yardstick_until_ns;
// Set while waits among rival teams are long. A yield there gives up a whole time slice, which shows in a threaded
// server's slowest requests, whereas the scheduler favours a thread that has slept.
static _Atomic uint64_t sleepy_until_ns;

static THREAD_LOCAL uint8_t long_waits[WAIT_KINDS];
// Non-zero while this thread's yields hand its CPU to somebody, for whom every pause would be time lost.
static THREAD_LOCAL uint8_t shares_cpu;

bool machine_is_crowded(uint64_t now_ns) { return now_ns < PEEK(crowded_until_ns); }

bool wait_shares_cpu(void) { return shares_cpu; }

// One sighting counts for little. Each that follows soon after the last has expired counts for twice as long.
static void note_crowding(uint64_t since_ns, uint64_t now_ns) {
    uint64_t until = PEEK(crowded_until_ns);
    if (since_ns < until) return;
    uint64_t back_off = since_ns - until < 4 * SHORTEST_BACK_OFF_NS ? 2 * PEEK(back_off_ns) : SHORTEST_BACK_OFF_NS;
    if (back_off > LONGEST_BACK_OFF_NS) back_off = LONGEST_BACK_OFF_NS;
    HINT(back_off_ns, back_off);
    HINT(crowded_until_ns, now_ns + back_off);
}

// One freak reading, or a move to a slower processor, would make every later yield look slow. So the yardstick is
// let out now and then, to what entering the kernel costs today. Slow yields cannot do that: they may be real crowding.
static void renew_yardstick(uint64_t now_ns) {
    if (now_ns < PEEK(yardstick_until_ns)) return;
    HINT(yardstick_until_ns, now_ns + YARDSTICK_LIFE_NS);
    uint64_t free_yield_ns = SYSTEM_CALLS_PER_YIELD * system_call_ns();
    if (free_yield_ns > PEEK(quickest_yield_ns)) HINT(quickest_yield_ns, free_yield_ns);
}

// How long a yield takes tells whether anyone else wants this CPU, with no file to read, in any sandbox.
static uint64_t yield_cpu(uint64_t before_ns) {
    sched_yield();
    uint64_t after_ns = monotonic_ns(), taken = after_ns - before_ns;
    if (taken < PEEK(quickest_yield_ns)) HINT(quickest_yield_ns, taken);
    if (taken > 2 * PEEK(quickest_yield_ns) + 1000) {
        if (shares_cpu) note_crowding(before_ns, after_ns);
        shares_cpu = QUICK_YIELDS_TO_SPIN_AGAIN;
        renew_yardstick(after_ns);
    } else if (shares_cpu) {
        shares_cpu--;
    }
    return after_ns;
}

static uint64_t longest_spin(const struct wait *wait) { return wait->policy->is_patient ? PATIENT_SPIN_NS : SPIN_NS; }

static uint64_t spin_allowance(const struct wait *wait, uint64_t now_ns) {
    const struct wait_policy *policy = wait->policy;
    uint64_t limit = policy->spin_ns;
    if (limit != SPIN_ADAPTIVELY) return policy->outnumbers_cpus && limit > SPIN_NS ? SPIN_NS : limit;
    if (now_ns < PEEK(sleepy_until_ns)) return 0;
    if (policy->outnumbers_cpus) return SPIN_NS;
    if (policy->exceeds_quota || long_waits[wait->kind] >= LONG_WAITS_TO_STOP_SPINNING) return BRIEF_SPIN_NS;
    return shares_cpu ? SPIN_NS : longest_spin(wait);
}

// A CPU that keeps coming back with the wait unfinished is being passed between waiters. They look busy to the kernel,
// which then leaves the threads with work to queue elsewhere. Sleeping frees it, and lets the waker place us afresh.
static bool yields_in_vain(const struct wait *wait) {
    const struct wait_policy *policy = wait->policy;
    unsigned most = wait->is_apart ? 1 : MOST_HANDOVERS;
    return wait->handovers >= most && policy->spin_ns == SPIN_ADAPTIVELY && !policy->outnumbers_cpus;
}

// Only a teammate gains from this CPU at once. Beside strangers, the teammate is often running, and about to be done.
static bool gives_way(const struct wait *wait) {
    return (shares_cpu && !wait->is_apart && !wait->policy->keeps_apart) || wait->policy->outnumbers_cpus;
}

static uint64_t first_yield_ns(const struct wait *wait) {
    if (wait->policy->keeps_apart) return FIRST_YIELD_KEPT_APART_NS;
    return wait->is_apart ? FIRST_YIELD_APART_NS : FIRST_YIELD_NS;
}

unsigned wait_quick_turns(const struct wait *wait) { return gives_way(wait) ? 0 : TURNS_PER_LOOK - 1; }

bool wait_spin(struct wait *wait) {
    if (!wait->policy->spin_ns) return false;
    if (gives_way(wait) || ++wait->turns % TURNS_PER_LOOK == 0) return wait_look(wait);
    cpu_relax();
    return true;
}

bool wait_look(struct wait *wait) {
    uint64_t now = monotonic_ns();
    if (!wait->started_ns) {
        wait->started_ns = now;
        wait->spin_until_ns = now + spin_allowance(wait, now);
        wait->is_apart &= shares_cpu != 0; // one slow yield may be an interrupt
        wait->next_yield_ns = now + first_yield_ns(wait);
    }
    if (now >= wait->spin_until_ns || yields_in_vain(wait)) return false;
    if (gives_way(wait) || now >= wait->next_yield_ns) {
        wait->next_yield_ns = yield_cpu(now) + YIELD_EVERY_NS;
        wait->handovers += shares_cpu == QUICK_YIELDS_TO_SPIN_AGAIN;
    }
    return true;
}

void wait_step(struct wait *wait) {
    if (!wait->done_spinning) {
        wait->done_spinning = !wait_spin(wait);
    } else if (!wait->announced) {
        atomic_store_explicit(&wait->bell->asleep, 1, memory_order_relaxed);
        full_fence();
        wait->announced = true;
    } else {
        futex_wait(&wait->bell->asleep, 1, 0);
        wait->announced = false;
    }
}

void wait_finish(struct wait *wait) {
    if (unlikely(wait->policy->has_rivals) && wait->started_ns) {
        uint64_t now = monotonic_ns();
        // An idle worker's policy is that of its last region, which may be long past.
        bool is_current = wait->kind == WAIT_FOR_TEAMMATE || now - wait->started_ns < SLEEPY_SPELL_NS;
        if (is_current && now - wait->started_ns > WORTH_SLEEPING_NS) HINT(sleepy_until_ns, now + SLEEPY_SPELL_NS);
    }
    uint8_t *streak = &long_waits[wait->kind];
    if (!wait->done_spinning) {
        *streak = 0;
        return;
    }
    atomic_store_explicit(&wait->bell->asleep, 0, memory_order_relaxed);
    bool was_long = wait->started_ns && monotonic_ns() - wait->started_ns > longest_spin(wait);
    *streak = !was_long ? 0 : *streak + (*streak < LONG_WAITS_TO_STOP_SPINNING);
}
