// Static loops, which every runtime cuts alike.
#pragma once

#include "team/team.h"

// Some iterations of a loop, counted from 0.
struct span {
    uint64_t first, length;
};

// A member's one block, where no chunk size is given.
static inline struct span static_block(uint64_t count, unsigned size, unsigned id) {
    uint64_t block = count / size, longer_blocks = count % size;
    return (struct span){block * id + smaller(id, longer_blocks), block + (id < longer_blocks)};
}

// The member's next chunk of its current loop, which is empty when it has no more.
static inline struct span claim_static(struct member *member) {
    const struct loop *loop = &member->work.loop;
    uint64_t round = member->work.static_round++, size = member->job.size, first;
    if (!loop->chunk || size == 1) return round ? (struct span){0, 0} : static_block(loop->count, size, member->id);
    if (__builtin_mul_overflow(round * size + member->id, loop->chunk, &first) || first >= loop->count)
        return (struct span){0, 0};
    return (struct span){first, smaller(loop->chunk, loop->count - first)};
}
