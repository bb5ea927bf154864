// The few instructions that a stub is made of. Each architecture has its own encoder, and every form a fixed length.
#pragma once

#include "spin/instruction.h"

#if defined(__x86_64__)
enum { JUMP_BYTES = 5, HOLD_BYTES = 2, JUMP_REACH = 1 << 30 };
#else
enum { JUMP_BYTES = 4, HOLD_BYTES = 4, JUMP_REACH = (1 << 27) - 4096 };
#endif
enum { MOST_BYTES_PER_FORM = 32 };

struct assembler {
    uint8_t *at;
    uintptr_t shift; // from `at` to where the code will run
};

static inline uintptr_t next_address(const struct assembler *code) { return (uintptr_t)code->at + code->shift; }

static inline void emit_bytes(struct assembler *code, const void *bytes, size_t size) {
    __builtin_memcpy(code->at, bytes, size);
    code->at += size;
}

// The same instruction, with the same effect here. Its addresses are offsets from `base`.
void emit_copy(struct assembler *code, const struct instruction *instruction, const uint8_t *bytes, uintptr_t base);

void emit_jump(struct assembler *code, uintptr_t target);

// A jump to itself, which holds every thread that arrives.
void emit_hold(struct assembler *code);

// Goes to `target` when the branch in `bytes` would be taken, or else when it would not.
void emit_branch(struct assembler *code, const struct instruction *branch, const uint8_t *bytes, bool when_taken,
                 uintptr_t target);

// Stands in for a call that returns 0.
void emit_zero_result(struct assembler *code);

// Calls the gate. `literals` is where the loop's address and the gate's are stored.
void emit_turn(struct assembler *code, unsigned turn, uintptr_t literals);

// After a timed turn, goes to `target` if the gate said to give up.
void emit_give_up(struct assembler *code, uintptr_t target);

// Gives a register the value of another, or 0 where `limit` is empty, and sets the flags as for equal values.
void emit_last_count(struct assembler *code, operands counter, operands limit);

// Undoes the instructions before an entry's jump, which are the `size` first bytes of its function.
void emit_undo(struct assembler *code, const uint8_t *bytes, size_t size);

// Goes to the gate whose address is stored at `gate`, with the address of a struct detour.
void emit_detour(struct assembler *code, uintptr_t detour, uintptr_t gate);
