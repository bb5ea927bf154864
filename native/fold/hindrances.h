// What keeps a whole process from folding.
#pragma once

#include "loader/image.h"

// Decides whether folding is possible and wanted. Call once.
bool folding_starts(void);

// Reads the variables, which the program may have set since.
bool folding_is_unwanted(void);

// Ends folding if this object relies on its kernel threads in ways that no call of libc shows.
void note_hindrances_in(const struct image *image);

// A garbage collector that stops each thread by a signal, and scans its own stack. A carrier's signals wait, and a
// thread on another stack misleads it. For loader_each_image.
bool is_a_collector(const struct image *image, void *unused);

// For good. Safe in a signal handler.
void end_folding(void);

extern _Atomic bool folding_is_allowed __attribute__((visibility("hidden")));
// By the processor or a loaded library, and so in every run of the program.
extern _Atomic bool folding_is_ruled_out __attribute__((visibility("hidden")));

// The seed of UNSPIN_FOLD_AT_RANDOM, made non-zero; or 0 outside that test mode.
extern uint64_t random_folding_seed __attribute__((visibility("hidden")));

// Whether a debugger or a sampling profiler is at work, or the calling thread could starve the one that watches it.
// It reads a file.
bool folding_is_hindered_now(void);

// Whether a thread may run on other stacks than its own, if it keeps its thread-locals and takes its signals.
bool stacks_can_switch(void);
