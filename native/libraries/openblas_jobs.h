// The list of jobs that OpenBLAS's exec_blas takes.
#pragma once

#include "base/system.h"

// How blas_queue_t starts, in the builds that have the fault. Later ones have a field before `next`, often unset.
struct job {
    void *routine;
    long position, worker;
    void *arguments, *rows, *columns;
    void *buffer_a, *buffer_b;
    struct job *next;
};

enum { LARGEST_JOB = 256 };

// Null unless that is the next element of an array, as in every level-3 driver's list.
static inline struct job *second_job(long count, const struct job *first) {
    uintptr_t distance = count > 1 && first ? (uintptr_t)first->next - (uintptr_t)first : 0;
    return distance >= sizeof *first && distance <= LARGEST_JOB && distance % sizeof distance == 0 ? first->next : NULL;
}

// Whether these are the jobs of a level-3 driver, whose members share all columns and bring no buffers.
static inline bool is_level_3(const struct job *job, const struct job *first) {
    return first->buffer_a && !job->buffer_a && job->routine == first->routine && job->arguments == first->arguments &&
           job->rows && job->columns && job->columns == first->columns;
}

// A worker gives a job its own buffer, and leaves that address in the job. A wide product submits the same jobs again
// for each stretch of columns, when other workers may get them, and the first ones the jobs of another caller.
static inline bool has_stale_buffer(const struct job *job, const struct job *first) {
    return job->buffer_b && is_level_3(job, first);
}
