// What the processor holds for a running function: its stack, its thread pointer and its floating-point state.
#pragma once

#include "base/system.h"

// Saves the present context's stack pointer in `own`, and resumes `other`.
void switch_stack(void **own, void *other);
// Saves it likewise, and calls `function` on another stack. Afterwards resumes whatever `own` then holds.
void call_on_stack(void **own, void *top, void (*function)(void *), void *argument);

void set_thread_pointer(void *pointer);

struct fp_state {
    uint64_t controls, flags;
};

// The registers that the ABI leaves to the thread, and so that a call does not save.
struct thread_registers {
    struct fp_state fp;
    void *tiles; // zeroed room for AMX's, twice the size of the processor's whole state
    bool has_tiles;
};

void save_thread_registers(struct thread_registers *saved);
// `present` is what was last saved on this thread, since reading it again is slow.
void restore_thread_registers(const struct thread_registers *saved, struct fp_state present);

// Call once, before the rest. False if threads here have state that cannot be moved, such as a shadow stack.
bool contexts_can_move(void);
