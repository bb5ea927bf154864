// How many threads a pool can start under a limit on the address space, by the rule of unspin/system/address_space.py.
#pragma once

#include "loader/image.h"

// Call for each pool library before its constructors run. Lowers the count below to what is left now.
void fit_pool_of(const struct image *image);

// The most threads that a pool should start with; 0 if nothing limits the address space.
unsigned threads_in_address_space(void);

// Whether a pool that needs two threads can have them, if the program makes do with less.
bool has_room_for_second_thread(void);

// In bytes, from a value of OMP_STACKSIZE; 0 if there is none, or it is invalid.
size_t parse_stack_size(const char *text);
