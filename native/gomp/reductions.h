// Reductions that tasks take part in. Each member has a block of private copies, which gcc's own code combines.
#pragma once

#include "gomp/regions.h"

// What gcc fills in for a construct's reduction clauses.
struct reductions {
    size_t count, block_size;
    union {
        size_t alignment; // as gcc passes it
        char *blocks;     // as gcc reads it back
    };
    uintptr_t allocator;
    struct reductions *next;
    // The runtime's own, as is the last word of each variable.
    const void *owner;
    char *blocks_end;
    struct reduced_variable {
        void *original;
        size_t offset;
        uintptr_t unused;
    } variables[];
};

// This and the next are for a task that has just opened a task group, which then holds the reductions.
// The blocks last until GOMP_taskgroup_reduction_unregister.
void reductions_register(struct member *member, struct reductions *reductions);

// For a work-sharing construct, where each member has a description of its own. `blocks` is the team's, and starts
// null.
void reductions_register_together(struct member *member, struct reductions *reductions, void *_Atomic *blocks);

// Runs a region whose data begins with a pointer to its reductions, and returns the team's size.
unsigned reductions_run_region(struct gomp_region region);
