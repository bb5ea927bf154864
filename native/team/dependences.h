// Orders sibling tasks by their depend clauses. Everything here needs the queue's lock.
#pragma once

#include "team/tasks.h"

// One address that an unfinished task reads or writes.
struct dependence {
    const void *address;
    struct task *task;
    bool writes;
    struct dependence *older, **link; // within a bucket
};

size_t dependences_in(void **clauses);

// Whether a clause names omp_all_memory, and so conflicts with every other. Needs no lock.
bool dependences_cover_all_memory(void **clauses);

// Makes the task a successor of each unfinished sibling that it conflicts with, counting them in `blockers`.
void dependences_add(struct task_queue *queue, struct task *task, void **clauses);
void dependences_remove(struct task *task);
