#include "openblas/turns.h"
#include "base/cgroup.h"
#include "base/stats.h"
#include "openblas/timeout.h"
#include "spin/copies.h"
#include "spin/gate.h"
#include "wait/waiting.h"

#include <limits.h>
#include <sched.h>

enum {
    SHORTEST_NAP_NS = 20 * 1000,
    CROWDED_NAP_NS = 500 * 1000, // long enough for the kernel to move work here
    LONGEST_NAP_NS = 2 * 1000 * 1000,
    NAPS_PER_WAIT_SO_FAR = 16,
    WAITS_TO_FORGET_A_TEAMMATE = 4,
};

static struct policies { struct wait_policy in_call, idle; } policies[MOST_COPIES];

// A search for a free worker cannot tell one wait from the next, so it only ever yields.
static const struct wait_policy without_end = {.spin_ns = SPIN_ADAPTIVELY / 2};

// OpenBLAS wakes nobody who waits inside a call. But whoever ends such a wait soon comes to one of their own, and
// rings.
static _Alignas(CACHE_LINE) struct bell nappers;

static THREAD_LOCAL struct wait current;

void choose_policy(size_t copy) {
    cpu_mask allowed;
    get_affinity(&allowed);
    // Under a quota a free CPU is not free: spinning on it spends time that other processes may need.
    double quota = cgroup_cpu_quota("");
    bool has_quota = quota > 0 && quota < mask_count(&allowed);
    struct wait_policy adaptive = {
        .spin_ns = SPIN_ADAPTIVELY, .exceeds_quota = has_quota && quota < 2, .is_patient = !has_quota};
    policies[copy] = (struct policies){adaptive, user_chose_timeout() ? without_end : adaptive};
}

// Nothing says who is in a team, but whoever else waits on this CPU is likely to be.
static bool is_apart(void) {
    static struct { _Alignas(CACHE_LINE) const struct wait *_Atomic wait; } latest_on[256];
    static THREAD_LOCAL uint8_t company;
    const struct wait *_Atomic *latest = &latest_on[(unsigned)sched_getcpu() % COUNT_OF(latest_on)].wait;
    if (atomic_load_explicit(latest, memory_order_relaxed) != &current) {
        atomic_store_explicit(latest, &current, memory_order_relaxed);
        company = WAITS_TO_FORGET_A_TEAMMATE;
    } else if (company) {
        company--;
    }
    return !company;
}

static void begin_wait(const struct wait_policy *policy, enum wait_kind kind) {
    // The end of the last one is not seen. Its length matters only if it slept, and then this is near enough.
    static THREAD_LOCAL struct bell unused;
    if (current.policy) wait_finish(&current);
    current = (struct wait){.bell = &unused, .policy = policy, .kind = kind, .is_apart = is_apart()};
    count_openblas_wait();
    if (atomic_load_explicit(&nappers.asleep, memory_order_relaxed) && atomic_exchange(&nappers.asleep, 0))
        futex_wake(&nappers.asleep, INT_MAX);
}

// A ring may come late, so on a CPU that nobody else wants, each nap is short beside the wait so far.
static void nap(struct wait *wait) {
    if ((wait->announced = !wait->announced)) {
        nappers.asleep = 1; // and the loop tests its condition once more
        return;
    }
    uint64_t length_ns = (monotonic_ns() - wait->started_ns) / NAPS_PER_WAIT_SO_FAR;
    length_ns += wait->handovers ? CROWDED_NAP_NS : SHORTEST_NAP_NS;
    futex_wait(&nappers.asleep, 1, smaller(length_ns, LONGEST_NAP_NS));
}

bool on_spin_turn(unsigned turn, struct turn_state *state) {
    const struct policies *own = &policies[turn >> TURN_COPY_SHIFT];
    bool is_idle = turn & TURN_TIMED, is_search = turn & TURN_SEARCH;
    const struct wait_policy *policy = is_search ? &without_end : is_idle ? &own->idle : &own->in_call;
    if (current.policy != policy || (state->seen & TURN_FIRST && !is_search))
        begin_wait(policy, is_idle ? WAIT_FOR_REGION : WAIT_FOR_TEAMMATE);
    if (!current.done_spinning) current.done_spinning = !wait_look(&current);
    *state = (struct turn_state){current.done_spinning ? 0 : wait_quick_turns(&current), 0};
    if (is_idle) return policy->spin_ns == SPIN_ADAPTIVELY ? current.done_spinning : turn & TURN_EXPIRED;
    if (current.done_spinning) nap(&current);
    return false;
}
