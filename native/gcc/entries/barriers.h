// The entry points of barrier, cancel and single. The front's rule:
//
//   truth    The type in which its runtime returns a yes or no.
#include "gcc/cancellation.h"
#include "gcc/entries/serve.h"
#include "team/tree.h"

// One slot serves the team, because gcc follows every copyprivate with a barrier.
static void *begin_single_with_copy(struct member *member) {
    if (work_claim_single(member)) return NULL;
    tree_barrier(member);
    return member->team->copy_private;
}

static void end_single_with_copy(struct member *member, void *data) {
    member->team->copy_private = data;
    tree_barrier(member);
}

// clang-format off
SERVE_PLAIN(GOMP_barrier, "GOMP_1.0", void, tree_barrier(member))
SERVE_PLAIN(GOMP_barrier_cancel, "GOMP_4.0", bool, tree_cancellable_barrier(member))
SERVE(GOMP_cancel, "GOMP_4.0", bool, (int kinds, bool cancels), (kinds, cancels), gcc_cancel(member, kinds, cancels))
SERVE(GOMP_cancellation_point, "GOMP_4.0", bool, (int kinds), (kinds), gcc_cancel(member, kinds, false))
SERVE_PLAIN(GOMP_single_start, "GOMP_1.0", truth, work_claim_single(member))
SERVE_PLAIN(GOMP_single_copy_start, "GOMP_1.0", void *, begin_single_with_copy(member))
SERVE(GOMP_single_copy_end, "GOMP_1.0", void, (void *data), (data), end_single_with_copy(member, data))
// clang-format on
