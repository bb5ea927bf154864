// OMP_THREAD_LIMIT, which bounds the threads of a whole nest of regions.
#pragma once

#include "team/team.h"

#include <limits.h>

// The size that the region gets. `plan` has its enclosing member.
static inline unsigned reserve_threads(struct team *team, struct plan *plan, unsigned wanted, unsigned limit) {
    if (likely(limit >= INT_MAX)) return wanted;
    // A `teams` construct may bring the first limit, inside a region that had none.
    plan->busy_threads = plan->enclosing ? plan->enclosing->team->plan.busy_threads : NULL;
    if (!plan->busy_threads) *(plan->busy_threads = &team->busy_threads) = 1;
    unsigned busy = *plan->busy_threads, size;
    do size = smaller(wanted, limit - busy + 1);
    while (!atomic_compare_exchange_weak(plan->busy_threads, &busy, busy + size - 1));
    return size;
}

static inline void release_threads(struct team *team) {
    if (team->plan.busy_threads) *team->plan.busy_threads -= team->root->job.size - 1;
}
