// Sends a context that is away to its own thread, before it calls a function of libc that concerns the kernel thread.
//
// libc's symbol table is changed in memory, so that the loader gives out our stubs from then on, to `dlsym` too.
// Imports that are already bound are rewritten.
#pragma once

// Call once, holding the list of objects. Ends folding if that cannot be done.
void watch_libc_calls(void);
