// Finds out from /proc whether this process's other threads are at rest.
#pragma once

#include "base/system.h"

// The first outlasts OpenBLAS's idle spin, of a tenth of a second.
enum { LONG_PATIENCE_NS = 1000 * 1000 * 1000, SHORT_PATIENCE_NS = 200 * 1000 * 1000 };

// Whether each is asleep in the kernel, or has ended, at some moment during this call.
bool others_are_seen_asleep(uint64_t patience_ns);
