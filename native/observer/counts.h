// OpenMP keeps a count for each thread. This finds the regions that other threads run above the main thread's count.
#pragma once

#include "observer/runtimes.h"

// For each region that a thread is about to start, with that thread's own count.
void compare_with_main_count(struct shared_slot *slot, struct runtime *runtime, int count, unsigned requested);
