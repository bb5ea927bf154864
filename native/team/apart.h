// Keeps members on separate CPUs where they poll each other in loops of their own (see pollers.h).
//
// On a crowded machine, our waiting lets a team gather on one CPU, which is the cheapest place for most. But a member
// that polls never gives way, so there each step of its teammate costs a time slice.
#pragma once

#include "base/system.h"

#define POLLING_SITES 16

struct team;

struct apart {
    // The CPUs that members have begun this region on. A hint, which the caller clears before it wakes them.
    _Atomic uint64_t taken[MAX_CPUS / 64];
    // A hint from a worker that found no CPU of its own, as when the mask has narrowed.
    _Atomic uint64_t stuck_until_ns;

    // The caller's own. A region's code may be unloaded and its address used again, which only ever costs time.
    const void *sites[POLLING_SITES];
    unsigned sites_found;
    uint64_t spell_until_ns;
    bool holds_workers; // in the open region, which then is not folded
};

// Changes the plan of an open region whose program has `code` as its body, if that or a recent one polls.
void apart_plan(struct team *team, const void *code);

// Learns from a region that has ended, and began at about `started_ns`.
void apart_note_region(struct team *team, const void *code, uint64_t started_ns);

// Moves the calling worker to a CPU of its mask that no teammate has taken, if it is not on one. The mask stays.
void apart_take_cpu(struct apart *apart);
