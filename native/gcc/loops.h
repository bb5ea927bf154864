// Loops and sections as gcc's code describes them, whichever runtime it is bound to.
#pragma once

#include "team/work.h"

typedef unsigned long long ull;
_Static_assert(sizeof(long) == sizeof(uint64_t), "both kinds of loop share one implementation");

#define SIGNED_BOUNDS long start, long end, long step
#define UNSIGNED_BOUNDS bool upwards, ull start, ull end, ull step

enum loop_form { PLAIN_LOOP, ORDERED_LOOP, COMBINED_LOOP };

// Sections are numbered from 1.
static inline struct loop sections_loop(unsigned count) {
    struct loop loop = signed_loop(1, (long)count + 1, 1);
    loop.schedule = SCHEDULE_DYNAMIC;
    loop.chunk = 1;
    return loop;
}
