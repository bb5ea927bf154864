#include "wait/waiting.h"
#include "base/stats.h"
#include "wait/contention.h"
#include "wait/spell.h"

#include <sched.h>

enum {
    TURNS_PER_LOOK = 16, // at the clock

    // On a free CPU, sleeping may add this part to a wait.
    SPIN_PER_WAKE = 20,
    SHORTEST_SPIN_NS = 750 * 1000,
    SHORTEST_FOREIGN_SPIN_NS = 8 * 1000 * 1000,
    LONGEST_SPIN_NS = 20 * 1000 * 1000,
    // With any less, those who wait for a waking teammate fall asleep in turn, and the team never catches up.
    BRIEF_SPIN_PER_WAKE = 2,
    SLEEPING_CPU_NS = 12 * 1000, // about the CPU time of sleeping and being woken
    LONG_WAITS_TO_STOP_SPINNING = 4,

    SPIN_PER_SYSTEM_CALL = 16, // where those are dear

    WAITS_TO_FORGET_COMPANY = 4,
    MOST_HANDOVERS = 8,
    MOST_IDLE_YIELDS = 2,
    YIELD_EVERY_NS = 50 * 1000,
    COSTLY_YIELD_NS = 200 * 1000, // beside so long a wait, sleeping costs little
};

// Holds after a costly yield. That may have given a stranger a time slice, and it also forfeits the rest of our own,
// whereas the scheduler favours a thread that has slept.
static _Alignas(CACHE_LINE) struct spell yields_are_costly;

static THREAD_LOCAL struct waiter {
    uint8_t long_waits[WAIT_KINDS];
    uint8_t company; // counts down from when another of our threads last waited on this one's CPU
} own;

// What our waiting threads last did on a CPU.
static struct trace {
    _Alignas(CACHE_LINE) const struct waiter *_Atomic waiter;
    _Atomic uint64_t given_up_ns; // by a yield, or 0 if one of them has run there since
} traces[MAX_CPUS];

static struct trace *own_cpus_trace(void) { return &traces[(unsigned)sched_getcpu() % COUNT_OF(traces)]; }

// Whether another of our threads has waited on this CPU since this one did.
static bool meets_company(struct trace *trace) {
    if (likely(PEEK(trace->waiter) == &own)) return false;
    HINT(trace->waiter, &own);
    HINT(trace->given_up_ns, 0);
    own.company = WAITS_TO_FORGET_COMPANY;
    return true;
}

static uint64_t time_before_any_call(void) { return SPIN_PER_SYSTEM_CALL * system_call_surcharge_ns(); }

static uint64_t time_between_yields(void) { return YIELD_EVERY_NS + time_before_any_call(); }

static uint64_t full_spin_ns(const struct wait_policy *policy, uint64_t now_ns) {
    bool is_patient = policy->is_foreign && !policy->capacity.quota && !machine_is_crowded(now_ns);
    uint64_t spin_ns = smaller(SPIN_PER_WAKE * time_to_wake(policy->threads), LONGEST_SPIN_NS);
    return larger(spin_ns, is_patient ? SHORTEST_FOREIGN_SPIN_NS : SHORTEST_SPIN_NS);
}

// The mask alone does not tell, since the members may each have pinned themselves to a CPU.
static bool takes_turns(const struct wait *wait) { return own.company && outnumbers_cpus(wait->policy); }

static uint64_t spin_allowance(const struct wait *wait, uint64_t now_ns) {
    const struct wait_policy *policy = wait->policy;
    if (policy->spin_ns != SPIN_ADAPTIVELY)
        return outnumbers_cpus(policy) ? smaller(policy->spin_ns, SHORTEST_SPIN_NS) : policy->spin_ns;
    if (wait->has_company || takes_turns(wait)) return SHORTEST_SPIN_NS; // most of which is then the teammate's work
    // Such a team is short of CPU time, and gains nothing by being quick.
    if (exceeds_quota(policy) && policy->threads > usable_cpus(policy->capacity)) return SLEEPING_CPU_NS;
    if (wait->is_contended || exceeds_quota(policy) || own.long_waits[wait->kind] >= LONG_WAITS_TO_STOP_SPINNING)
        return larger(BRIEF_SPIN_PER_WAKE * time_to_wake(policy->threads), SLEEPING_CPU_NS);
    return full_spin_ns(policy, now_ns);
}

// A yield that comes back late may have gone to a teammate. Only the time from the last of our yields on this CPU until
// one of us runs there again has gone to a stranger, or to throttling.
static void yield_cpu(struct wait *wait, uint64_t before_ns) {
    HINT(own_cpus_trace()->given_up_ns, before_ns);
    sched_yield();
    struct trace *trace = own_cpus_trace();
    uint64_t given_up_ns = PEEK(trace->given_up_ns), after_ns = monotonic_ns();
    HINT(trace->given_up_ns, 0);
    wait->looked_ns = after_ns;
    wait->next_yield_ns = after_ns + time_between_yields();
    if (given_up_ns >= before_ns && after_ns > given_up_ns + COSTLY_YIELD_NS) {
        contention_note_absence(after_ns - given_up_ns);
        if (!takes_turns(wait) || !exceeds_quota(wait->policy)) spell_renew(&yields_are_costly, given_up_ns, after_ns);
    }
    if (meets_company(trace)) {
        wait->handovers++;
        wait->idle_yields = 0;
        wait->has_company = !wait->policy->keeps_apart;
    } else {
        wait->idle_yields++;
        if (after_ns - before_ns < COSTLY_YIELD_NS) count_spin_ns(after_ns - before_ns);
    }
}

// A teammate may need this very CPU, and a yield hands it over more cheaply than sleeping does. False to sleep after
// all.
static bool give_way(struct wait *wait, uint64_t now_ns) {
    const struct wait_policy *policy = wait->policy;
    bool is_adaptive = policy->spin_ns == SPIN_ADAPTIVELY;
    bool stays_awake = !is_adaptive && wait->kind == WAIT_FOR_REGION && !takes_turns(wait);
    if (wait->is_contended && spell_holds(&yields_are_costly, now_ns) && !stays_awake) return false;
    // Waiters that pass a CPU between them look busy to the kernel, which leaves those with work to queue elsewhere.
    if (is_adaptive && wait->handovers >= MOST_HANDOVERS && !takes_turns(wait)) return false;
    if (wait->idle_yields < MOST_IDLE_YIELDS) {
        yield_cpu(wait, now_ns);
        return true;
    }
    // Some kernels ignore the yield of a thread that has had less time than the others.
    if (is_adaptive && wait->is_contended) return false;
    wait->has_company = false;
    own.company = 0;
    return true;
}

static void begin(struct wait *wait, uint64_t now_ns) {
    wait->next_yield_ns = now_ns + time_between_yields();
    if (!meets_company(own_cpus_trace()) && own.company) own.company--;
    wait->has_company = own.company && !wait->policy->keeps_apart;
}

static void account(struct wait *wait, uint64_t now_ns) {
    uint64_t step_ns = wait->looked_ns ? now_ns - wait->looked_ns : 0;
    wait->looked_ns = now_ns;
    if (step_ns > COSTLY_YIELD_NS)
        contention_note_absence(step_ns);
    else if (step_ns)
        count_spin_ns(step_ns);
}

static bool is_contended(const struct wait *wait, uint64_t now_ns) {
    if (wait->kind == WAIT_FOR_TEAMMATE) return cpu_is_contended(now_ns);
    // Our own workers look when their next region begins, which is not seen in a library's.
    return wait->policy->is_foreign ? cpu_seems_contended(now_ns) : cpu_was_contended(now_ns);
}

bool wait_look(struct wait *wait) {
    uint64_t now_ns = monotonic_ns();
    if (!wait->started_ns) wait->started_ns = now_ns;
    account(wait, now_ns);
    // In a sandbox, even asking which CPU this is enters the kernel.
    if (now_ns - wait->started_ns < smaller(time_before_any_call(), wait->policy->spin_ns)) return true;
    if (!wait->next_yield_ns) begin(wait, now_ns);
    wait->is_contended = is_contended(wait, now_ns);
    if (now_ns - wait->started_ns >= spin_allowance(wait, now_ns)) return false;
    if (wait->has_company) return give_way(wait, now_ns);
    if (now_ns < wait->next_yield_ns) return true;
    // A teammate that has not waited yet may be queued behind this thread. With no stranger about, asking is free.
    if (wait->policy->keeps_apart || !(machine_is_crowded(now_ns) || spell_holds(&yields_are_costly, now_ns))) {
        yield_cpu(wait, now_ns);
    } else {
        wait->next_yield_ns = now_ns + time_between_yields();
        wait->has_company = meets_company(own_cpus_trace());
    }
    return true;
}

unsigned wait_quick_turns(const struct wait *wait) { return wait->has_company ? 0 : TURNS_PER_LOOK - 1; }

bool wait_spin(struct wait *wait) {
    if (!wait->policy->spin_ns) return false;
    bool is_urgent = wait->turns++ ? wait->has_company : own.company;
    if (is_urgent || wait->turns % TURNS_PER_LOOK == 0) return wait_look(wait);
    cpu_relax();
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
        sleep_on(wait->bell, 0);
        wait->announced = false;
    }
}

void wait_finish(struct wait *wait) {
    uint8_t *streak = &own.long_waits[wait->kind];
    uint64_t now_ns = wait->looked_ns;
    if (!wait->done_spinning) {
        *streak = 0;
        // An absence usually outlasts the wait. The coarse clock is quicker to read.
        if (now_ns && coarse_ns() > now_ns) account(wait, now_ns = monotonic_ns());
    } else {
        atomic_store_explicit(&wait->bell->asleep, 0, memory_order_relaxed);
        now_ns = monotonic_ns();
        bool was_long = wait->started_ns && now_ns - wait->started_ns > full_spin_ns(wait->policy, now_ns);
        *streak = !was_long ? 0 : *streak + (*streak < LONG_WAITS_TO_STOP_SPINNING);
    }
    if (now_ns && !wait->policy->is_foreign) cpu_is_contended(now_ns);
}
