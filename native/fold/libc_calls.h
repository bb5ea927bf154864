// Sends a context that is away to its own thread, before it calls a function of libc that concerns the kernel thread.
//
// libc's symbol table is changed in memory, so that the loader gives out our stubs from then on, to `dlsym` too.
// Imports that are already bound are rewritten.
#pragma once

// Both need the list of objects held, and end folding if they fail.

// The symbol table alone, for a program that is likely to look functions up before it loads OpenMP.
void watch_libc_lookups(void);
// All of it. Call once, as the first OpenMP runtime is found.
void watch_libc_calls(void);
