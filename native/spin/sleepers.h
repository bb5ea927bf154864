// Finds out from /proc whether this process's other threads are at rest.
#pragma once

#include "spin/routines.h"

// The first outlasts a library's idle spin, which takes tenths of a second.
enum { LONG_PATIENCE_NS = 1000 * 1000 * 1000, SHORT_PATIENCE_NS = 200 * 1000 * 1000 };

// Whether at some moment during this call each has ended, or is asleep in the kernel and will not resume in the middle
// of one of these jumps. `base` is where the library is loaded. A thread that gets no CPU, as under a quota, is
// waited for several times as long as the patience.
bool others_are_seen_asleep(const struct jumps *jumps, uintptr_t base, uint64_t patience_ns);

// The same for jumps that lie in no loop, which a thread has also left behind once it has run for a while.
bool others_have_moved_on(const struct jumps *jumps, uintptr_t base);
