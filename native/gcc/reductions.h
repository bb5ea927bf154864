// Reductions that tasks take part in. Each member has a block of private copies, which gcc's own code combines.
#pragma once

#include "team/team.h"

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
// The blocks last until reductions_unregister.
void reductions_register(struct member *member, struct reductions *reductions);

// For a work-sharing construct, where each member has a description of its own. One of them allocates `blocks` for all.
void reductions_register_together(struct member *member, struct reductions *reductions, void *blocks);
void *reductions_allocate(const struct reductions *link, unsigned team_size);

// False if they are the runtime's own. After a parallel construct this is called outside the team.
bool reductions_unregister(struct reductions *reductions);

// Follows a work-sharing construct's barrier, and member 0's combining of the copies.
void reductions_unregister_together(struct member *member);

// Turns addresses into those of the member's copies. The first `originals` also get their originals, after all of
// those.
void reductions_remap(const struct member *member, size_t count, size_t originals, void **addresses);

// A region whose data begins with a pointer to its reductions. Run `run_reducing_member` on this in its place.
struct reducing_region {
    void (*body)(void *);
    void *data;
    unsigned size; // of the team, afterwards
};

void run_reducing_member(void *region);
