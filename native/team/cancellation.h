// Cancelling a region, a loop or a task group. Fronts call these only in a team whose plan allows it.
//
// Barriers know nothing of it. A member that leaves a cancelled region goes on arriving at them until all have left.
#pragma once

#include "base/system.h"

struct member;
struct task;

enum construct { CONSTRUCT_REGION, CONSTRUCT_LOOP, CONSTRUCT_TASK_GROUP }; // sections count as a loop

// Each holds a phase, which never repeats, so none needs clearing. Any member writes them, before it arrives.
struct cancellation {
    _Atomic uint64_t region_phase, loop_phase; // in which each was last cancelled
    _Atomic uint64_t last_phase;               // in which the last member left the body
    _Atomic unsigned members_done;
};

void cancel(struct member *member, enum construct construct);
bool is_cancelled(const struct member *member, enum construct construct);

// For a member that has just passed a barrier: whether the region was cancelled before it.
bool was_cancelled_at_barrier(const struct member *member);

// Whether a task that has not begun may be dropped.
bool task_is_cancelled(const struct task *task);

// Before the join.
void cancellation_await_teammates(struct member *member);
