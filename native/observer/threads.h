// Books each thread to the library whose code it runs.
#pragma once

#include "base/system.h"

// For a fork's child, which has only the calling thread.
void forget_threads(void);

// For a fork's parent. A library that prepares for forks has ended its threads by then.
void note_threads_left_behind(void);

// Saves every living thread's times, which /proc loses once the process has gone.
void note_final_times(void);

// Whether the calling thread was started in this library's code.
bool is_worker_of(uint64_t library);

struct shared_slot;
bool is_main_thread(const struct shared_slot *slot);
