// libgomp keeps the default allocator for each thread. Members start with their caller's, and what they set ends with
// the region. Only a process that can set one pays for that.
#pragma once

#include "gomp/regions.h"

// Set once an object imports omp_set_default_allocator.
extern _Atomic bool default_allocator_may_change;

// Calls `run` on a region that does the same, with the calling thread's default allocator in each member.
void with_callers_allocator(void (*run)(const struct gomp_region *), const struct gomp_region *original);
