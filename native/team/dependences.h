// Orders sibling tasks by their depend clauses. Everything here needs the queue's lock.
#pragma once

#include "team/tasks.h"

// Makes the task a successor of each unfinished sibling that it conflicts with, counting them in `blockers`.
// A write to the null address stands for omp_all_memory, which conflicts with every clause.
void dependences_add(struct task_queue *queue, struct task *task);
void dependences_remove(struct task *task);
