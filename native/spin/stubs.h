// A stub is a copy of a spin loop that calls the gate on each lap, and leaves by the original's exits.
#pragma once

#include "spin/routines.h"

struct stubs {
    uint8_t *start;
    size_t size;
};

// Makes executable stubs within a jump's reach of the library that is loaded at `base`, and stores where each loop's
// begins. `copy` is the number that its turns will carry.
bool make_stubs(struct stubs *stubs, struct waits *waits, uintptr_t base, unsigned copy);
void free_stubs(struct stubs *stubs);

// Whether this process may make memory executable. False, with a refusal, under SELinux or MemoryDenyWriteExecute.
bool may_add_code(struct waits *waits);
