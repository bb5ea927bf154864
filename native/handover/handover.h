// How unspin passes from a process to its children, and leaves each its own variables. See docs/architecture.md.
#pragma once

#include "loader/image.h"

// Call before any object is examined, where dlsym is allowed.
void begin_hand_over(void);

// Call for each object, before its constructors run if possible.
void hand_over_through(const struct image *image);

// The program's, before its main has them. Null where they cannot be found.
char *const *starting_arguments(void);
