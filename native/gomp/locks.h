// The entry points of critical, atomic and the lock functions.
#pragma once

// Frees the global locks that threads which the child lacks were holding.
void locks_after_fork(void);
