// The entry points of barrier, cancel and single.
#include "gcc/cancellation.h"
#include "gomp/dispatch.h"
#include "team/tree.h"

ENTRY(GOMP_barrier, "GOMP_1.0", void, void) {
    struct member *member = MEMBER(GOMP_barrier);
    if (member)
        tree_barrier(member);
    else
        THEIRS(GOMP_barrier)();
}

ENTRY(GOMP_barrier_cancel, "GOMP_4.0", bool, void) {
    struct member *member = MEMBER(GOMP_barrier_cancel);
    return member ? tree_cancellable_barrier(member) : THEIRS(GOMP_barrier_cancel)();
}

ENTRY(GOMP_cancel, "GOMP_4.0", bool, int kinds, bool cancels) {
    struct member *member = MEMBER(GOMP_cancel);
    return member ? gcc_cancel(member, kinds, cancels) : THEIRS(GOMP_cancel)(kinds, cancels);
}

ENTRY(GOMP_cancellation_point, "GOMP_4.0", bool, int kinds) {
    struct member *member = MEMBER(GOMP_cancellation_point);
    return member ? gcc_cancel(member, kinds, false) : THEIRS(GOMP_cancellation_point)(kinds);
}

ENTRY(GOMP_single_start, "GOMP_1.0", bool, void) {
    struct member *member = MEMBER(GOMP_single_start);
    return member ? work_claim_single(member) : THEIRS(GOMP_single_start)();
}

// One slot serves the team, because gcc follows every copyprivate with a barrier.
ENTRY(GOMP_single_copy_start, "GOMP_1.0", void *, void) {
    struct member *member = MEMBER(GOMP_single_copy_start);
    if (!member) return THEIRS(GOMP_single_copy_start)();
    if (work_claim_single(member)) return NULL;
    tree_barrier(member);
    return member->team->copy_private;
}

ENTRY(GOMP_single_copy_end, "GOMP_1.0", void, void *data) {
    struct member *member = MEMBER(GOMP_single_copy_end);
    if (!member) {
        THEIRS(GOMP_single_copy_end)(data);
        return;
    }
    member->team->copy_private = data;
    tree_barrier(member);
}
