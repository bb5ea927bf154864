#include "team/apart.h"
#include "team/pollers.h"
#include "team/team.h"
#include "wait/contention.h"

#include <sched.h>
#include <string.h>

enum {
    // Polling on a shared CPU lasts several time slices, and beside those a look at the symbol table is cheap.
    SUSPECT_NS = 10 * 1000 * 1000,
    // For so long after such a region, the team stays apart, and awake: a wake-up would bring it together again.
    SPELL_NS = 20 * 1000 * 1000,
    MOST_MOVES = 4,
};

// The user's own placement and waiting stay, and a team that outnumbers the CPUs has nowhere to go.
static bool may_part(const struct team *team) {
    const struct plan *plan = &team->plan;
    return team->root->job.size > 1 && !plan->enclosing && !plan->binding && !plan->front->bound_cpus &&
           !outnumbers_cpus(&plan->wait_policy) && plan->front->spin_ns == SPIN_ADAPTIVELY;
}

static bool is_known_to_poll(const struct apart *apart, const void *code) {
    for (unsigned i = 0; i < smaller(apart->sites_found, POLLING_SITES); i++)
        if (apart->sites[i] == code) return true;
    return false;
}

// False if a teammate was here first.
static bool take_this_cpu(struct apart *apart) {
    unsigned cpu = (unsigned)sched_getcpu();
    if (cpu >= MAX_CPUS) return true;
    uint64_t bit = (uint64_t)1 << cpu % 64;
    return !(atomic_fetch_or_explicit(&apart->taken[cpu / 64], bit, memory_order_relaxed) & bit);
}

static bool is_due(const struct apart *apart, const void *code) {
    uint64_t now = coarse_ns();
    if (now < atomic_load_explicit(&apart->stuck_until_ns, memory_order_relaxed)) return false;
    return now < apart->spell_until_ns || is_known_to_poll(apart, code);
}

void apart_plan(struct team *team, const void *code) {
    struct apart *apart = &team->apart;
    apart->holds_workers = may_part(team) && is_due(apart, code);
    if (!apart->holds_workers) return;
    for (size_t i = 0; i < COUNT_OF(apart->taken); i++)
        if (atomic_load_explicit(&apart->taken[i], memory_order_relaxed))
            atomic_store_explicit(&apart->taken[i], 0, memory_order_relaxed);
    take_this_cpu(apart);
    struct wait_policy *policy = &team->plan.wait_policy;
    policy->keeps_apart = true;
    if (!exceeds_quota(policy) && !team->shares_cpus) policy->spin_ns = SPELL_NS;
}

void apart_note_region(struct team *team, const void *code, uint64_t started_ns) {
    struct apart *apart = &team->apart;
    uint64_t now = coarse_ns();
    if (is_known_to_poll(apart, code)) {
        apart->spell_until_ns = now + SPELL_NS;
    } else if (unlikely(now >= started_ns + SUSPECT_NS) && (cpu_is_contended(now) || machine_is_crowded(started_ns)) &&
               may_part(team)) {
        const struct client *client = loader_client_at(code);
        if (client && is_named_as_poller(client, code)) apart->sites[apart->sites_found++ % POLLING_SITES] = code;
    }
}

// False if the kernel refuses, as when no CPU is left.
static bool move_to_untaken(struct apart *apart) {
    cpu_mask own, untaken, latest;
    if (!get_affinity(&own)) return false;
    for (size_t i = 0; i < COUNT_OF(apart->taken); i++)
        untaken.words[i] = own.words[i] & ~atomic_load_explicit(&apart->taken[i], memory_order_relaxed);
    if (!set_affinity(&untaken)) return false;
    // The move can take a time slice, and a mask that somebody set meanwhile is theirs to keep.
    if (get_affinity(&latest) && memcmp(&latest, &untaken, sizeof latest) == 0) set_affinity(&own);
    return true;
}

void apart_take_cpu(struct apart *apart) {
    // Teammates that move at the same time may choose the same CPU.
    for (unsigned moves = 0; !take_this_cpu(apart); moves++) {
        if (moves < MOST_MOVES && move_to_untaken(apart)) continue;
        atomic_store_explicit(&apart->stuck_until_ns, coarse_ns() + SPELL_NS, memory_order_relaxed);
        return;
    }
}
