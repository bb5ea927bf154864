// Orders sibling tasks by their depend clauses. Everything here needs the queue's lock.
#pragma once

#include "team/tasks.h"

// Whether a clause names omp_all_memory, and so conflicts with every other. Needs no lock.
bool dependences_cover_all_memory(const struct task *task);

// Makes the task a successor of each unfinished sibling that it conflicts with, counting them in `blockers`.
void dependences_add(struct task_queue *queue, struct task *task);
void dependences_remove(struct task *task);
