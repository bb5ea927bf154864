// Starting, synchronising and joining a team, each in time logarithmic in its size.
#pragma once

#include "team/team.h"

void tree_start_children(struct member *member, const struct job *job);

// Tells one idle worker to leave the team.
void tree_dismiss(struct member *worker);

// Waits, and runs the team's tasks meanwhile.
#define HELP_UNTIL(member, condition)                                                                                  \
    while (!(condition)) {                                                                                             \
        WAIT_UNTIL(&(member)->bell, &(member)->wait_policy, (condition) || (member)->poked);                           \
        if (!(condition)) tasks_help(member);                                                                          \
    }

// Both first finish the tasks that the member created. Only the root waits for the join.
void tree_barrier(struct member *member);
void tree_join(struct member *member);

// A barrier that says whether the region was cancelled.
static inline bool tree_cancellable_barrier(struct member *member) {
    tree_barrier(member);
    return was_cancelled_at_barrier(member);
}
