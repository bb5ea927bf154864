// Makes concurrent callers of numba's workqueue take turns. It has one set of queues, and aborts on a second caller.
#pragma once

#include "base/system.h"

// The workqueue's functions that use the queues. _unspin_site/numba_layers.py has the same layout.
struct workqueue {
    void (*parallel_for)(void *kernel, char **arrays, size_t *dimensions, size_t *steps, void *data, size_t inner_rank,
                         size_t array_count, int threads);
    int (*get_num_threads)(void);
    void (*set_num_threads)(int threads);
};

// Replaces them with ours, before numba hands them to compiled code. Only the first call changes anything.
EXPORT void unspin_guard_workqueue(struct workqueue *functions);
