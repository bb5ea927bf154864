// Stands in front of the functions of libc that start a program.
#pragma once

#include "loader/image.h"

// Finds the functions that ours go on to. Calls dlsym; afterwards none of ours does.
void find_libc_functions(void);

// For a library that came by dlopen, whose exports libc's hide: points an object's imports at ours.
void redirect_starts_of(const struct image *image);

// If set, it is called first, since the program inherits from the calling thread.
extern void (*_Atomic before_starting_a_program)(void);
