// The entry points of critical, atomic and the lock functions.
#pragma once

// What does the work of this entry for any libgomp, without asking who calls. Null unless it is a simple lock's.
void *libgomps_simple_lock_function(const char *name);

// Frees the global locks that threads which the child lacks were holding.
void locks_after_fork(void);
