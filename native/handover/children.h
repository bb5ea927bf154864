// Gives a child the program's own variables, and our libraries if it can take them.
// Safe in a signal handler and after vfork: nothing here locks or calls malloc, and it uses little stack.
#pragma once

#include "handover/programs.h"

// Starts a child in these variables. Returns 0 or the number of an error.
typedef int child_starter(void *request, char *const *entries);

// Calls `start` with the child's form of `entries`, and returns what that does. errno is as `start` leaves it.
int start_child(const struct program *program, char *const *entries, child_starter *start, void *request);
