// What the entry points that start a loop have in common.
#pragma once

#include "gomp/dispatch.h"

typedef unsigned long long ull;
_Static_assert(sizeof(long) == sizeof(uint64_t), "both kinds of loop share one implementation");

#define SIGNED_BOUNDS long start, long end, long step
#define UNSIGNED_BOUNDS bool upwards, ull start, ull end, ull step

// Code that is bound to another copy of libgomp can run a loop of its own inside our member. That loop's end is often a
// jump, whose return address would point at us, so the start leaves its target as the member's note.
static inline struct target *note_forwarded_loop(struct target *target) {
    if (current_member && target->host.get_level() == 0) current_member->note = target;
    return target;
}

// THEIRS, for an entry point that starts a loop or sections.
#define THEIR_START(name) FUNCTION_OF(note_forwarded_loop(TARGET(name)), name)
