// Loops whose iterations wait for earlier ones.
//
// The iterations of the nest are numbered in the order of a serial run. A lane is a set of them that one member runs in
// that order, such as a chunk, so one number says how far it has got. The front decides what the lanes are.
#pragma once

#include "base/system.h"

struct member;

struct lane {
    _Atomic uint64_t first_unposted;
    _Atomic unsigned waiters;
    char padding[CACHE_LINE / 2 - 12];
};

// A lane starts out as zeros.
void doacross_post(struct member *member, struct lane *lane, uint64_t iteration);
void doacross_await(struct member *member, struct lane *lane, uint64_t iteration);

// For a front that cannot tell who runs which iteration. `posted` has a bit for each, and the lane only counts waiters.
void doacross_post_bit(struct member *member, struct lane *lane, _Atomic uint64_t *posted, uint64_t iteration);
void doacross_await_bit(struct member *member, struct lane *lane, _Atomic uint64_t *posted, uint64_t iteration);
