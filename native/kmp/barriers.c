// The entry points of barrier, cancel, single, masked and reductions.
#include "gcc/cancellation.h"
#include "kmp/serve.h"
#include "team/tree.h"

#define HAS_ATOMIC_FORM 0x10 // in a location's flags
#define LARGEST_TEAM_WITHOUT_TREE 4

// What the compiler's code does next with its partial result.
enum reduction_step { NOTHING_LEFT, COMBINE_PLAINLY, COMBINE_ATOMICALLY };

static THREAD_LOCAL void *held_reduction_lock;

// A binary tree over the members' numbers: 0 takes in 1, then 2 (which has taken in 3), then 4, and so on.
static void gather(struct member *member, void *partial, void (*combine)(void *into, void *from)) {
    struct member **members = member->team->members;
    unsigned distance = 1;
    for (; !(member->id & distance) && distance < member->job.size; distance *= 2) {
        if (member->id + distance >= member->job.size) continue;
        struct member *child = members[member->id + distance];
        // A member that has cancelled the region brings none.
        HELP_UNTIL(member, child->partial_result || is_cancelled(member, CONSTRUCT_REGION));
        void *childs = atomic_exchange(&child->partial_result, NULL);
        if (childs) combine(partial, childs);
    }
    if (!member->id) return;
    member->partial_result = partial;
    ring(&members[member->id - distance]->bell);
}

// The same sums in the same order, made by member 0: a folded team's members wait for each other only at barriers.
static void gather_folded(struct member *member, void *partial, void (*combine)(void *into, void *from)) {
    struct member **members = member->team->members;
    member->partial_result = partial;
    tree_barrier(member);
    if (member->id) return;
    for (unsigned distance = 1; distance < member->job.size; distance *= 2)
        for (unsigned id = 0; id + distance < member->job.size; id += 2 * distance) {
            void *into = members[id]->partial_result,
                 *from = atomic_exchange(&members[id + distance]->partial_result, NULL);
            if (into && from) combine(into, from);
        }
    member->partial_result = NULL;
}

#define REDUCTION SITE, int32_t variables, size_t size, void *partial, void (*combine)(void *, void *), void *lock

// The choice of method is LLVM's, since it decides the order of a sum.
static enum reduction_step reduce(struct member *member, bool waits, SITE, void *partial,
                                  void (*combine)(void *, void *), void *lock) {
    if (member->job.size == 1) return COMBINE_PLAINLY;
    bool is_forced = kmp_of(member)->always_reduces_in_tree;
    if ((member->job.size > LARGEST_TEAM_WITHOUT_TREE || is_forced) && partial && combine) {
        (member->width < member->job.size ? gather_folded : gather)(member, partial, combine);
        // The others' partial results have to last until here. Member 0 of a waiting form arrives from the end call.
        if (member->id || !waits) tree_barrier(member);
        if (unlikely(member->job.may_cancel)) member->partial_result = NULL;
        return member->id ? NOTHING_LEFT : COMBINE_PLAINLY;
    }
    if (!is_forced && location && location->flags & HAS_ATOMIC_FORM) return COMBINE_ATOMICALLY;
    kmp_of(member)->enter_critical(location, thread, lock);
    held_reduction_lock = lock;
    return COMBINE_PLAINLY;
}

static void end_reduction(struct member *member, bool waits, SITE, void *lock) {
    if (held_reduction_lock == lock) {
        held_reduction_lock = NULL;
        kmp_of(member)->leave_critical(location, thread, lock);
    }
    if (waits) tree_barrier(member);
}

#define REDUCE(suffix, waits)                                                                                          \
    IN_TEAM(__kmpc_reduce##suffix, int32_t, (REDUCTION), (location, thread, variables, size, partial, combine, lock),  \
            reduce(member, waits, location, thread, partial, combine, lock))                                           \
    IN_TEAM(__kmpc_end_reduce##suffix, void, (SITE, void *lock), (location, thread, lock),                             \
            end_reduction(member, waits, location, thread, lock))

static void broadcast(struct member *member, void *data, void (*copy)(void *to, void *from), bool is_source) {
    if (is_source) member->team->copy_private = data;
    tree_barrier(member);
    if (!is_source) copy(data, member->team->copy_private);
    tree_barrier(member);
}

// Its kinds are gcc's, numbered from 1.
#define KINDS(kind) (1 << ((kind)-1))

// clang-format off
REDUCE(, true)
REDUCE(_nowait, false)
AT_SITE(__kmpc_barrier, void, tree_barrier(member))
AT_SITE(__kmpc_cancel_barrier, int32_t, tree_cancellable_barrier(member))
IN_TEAM(__kmpc_cancel, int32_t, (SITE, int32_t kind), (location, thread, kind), gcc_cancel(member, KINDS(kind), true))
IN_TEAM(__kmpc_cancellationpoint, int32_t, (SITE, int32_t kind), (location, thread, kind),
        gcc_cancel(member, KINDS(kind), false))
AT_SITE(__kmpc_single, int32_t, work_claim_single(member))
AT_SITE(__kmpc_end_single, void, 0)
AT_SITE(__kmpc_master, int32_t, member->id == 0)
AT_SITE(__kmpc_end_master, void, 0)
IN_TEAM(__kmpc_masked, int32_t, (SITE, int32_t filter), (location, thread, filter), (int32_t)member->id == filter)
AT_SITE(__kmpc_end_masked, void, 0)
IN_TEAM(__kmpc_copyprivate, void, (SITE, size_t size, void *data, void (*copy)(void *, void *), int32_t is_source),
        (location, thread, size, data, copy, is_source), broadcast(member, data, copy, is_source))
// clang-format on

#include "gcc/entries/barriers.h"
