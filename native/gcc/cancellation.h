// Cancellation as gcc's code asks for it, whichever runtime it is bound to.
#pragma once

#include "team/team.h"

// `kinds` has one bit set: for a region, a loop, sections or a task group.
static inline bool gcc_cancel(struct member *member, int kinds, bool cancels) {
    if (!member->job.may_cancel) return false;
    enum construct construct = kinds & 1 ? CONSTRUCT_REGION : kinds & 8 ? CONSTRUCT_TASK_GROUP : CONSTRUCT_LOOP;
    if (cancels) cancel(member, construct);
    return cancels || is_cancelled(member, construct);
}
