// Chooses how many threads run each phase of a region (see folding.h). Only the caller calls these.
#pragma once

#include "team/team.h"

// Sets the width in an open region's job. `code` is the body as the program passed it.
void width_begin_region(struct team *team, const void *code, uint64_t now_ns);

// Before the caller arrives at a barrier, may set another width for the phase after it.
void width_plan_phase(struct member *root);
// Once the caller has its width for a phase, and before it lets others begin.
void width_begin_phase(struct member *root);

// When the caller has done its own part and its guests', and after the join.
void width_note_work(struct team *team);
void width_end_region(struct team *team);

#define WIDTH_BITS 24

// For any member that has passed a barrier.
static inline unsigned width_of_phase(const struct member *member) {
    uint64_t change = PEEK(member->team->folding.changes[member->phase % 2]);
    bool is_for_this = !((change >> WIDTH_BITS ^ member->phase) << WIDTH_BITS);
    return is_for_this ? change & ((1 << WIDTH_BITS) - 1) : member->width;
}

// In the test mode, now and then sends the member home or rescues the region. For any member, as a phase begins.
void width_stir(struct member *member);
