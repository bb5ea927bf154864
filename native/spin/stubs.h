// A stub is a copy of a spin loop that calls the gate on each lap, and leaves by the original's exits. An entry's
// stub leads to on_entry, and holds the instructions that its jump replaced.
#pragma once

#include "spin/routines.h"

struct stubs {
    uint8_t *start;
    size_t size;
};

// Both make executable stubs within a jump's reach of the library that is loaded at `base`, and fill in the jumps to
// them in `waits`. `copy` is the number that its turns and detours will carry.
bool make_loop_stubs(struct stubs *stubs, struct waits *waits, uintptr_t base, unsigned copy);
bool make_entry_stubs(struct stubs *stubs, struct waits *waits, uintptr_t base, unsigned copy);
void free_stubs(struct stubs *stubs);

// Whether this process may make memory executable. False, with a refusal, under SELinux or MemoryDenyWriteExecute.
bool may_add_code(struct waits *waits);
