// Starting, synchronising and joining a team, each in time logarithmic in its size.
#pragma once

#include "team/team.h"

void tree_start_children(struct member *member, const struct job *job);

// Both first finish the tasks that the member created. Only the root waits for the join.
void tree_barrier(struct member *member);
void tree_join(struct member *member);
