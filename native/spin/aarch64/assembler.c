#include "spin/assembler.h"

#include <string.h>

// A conditional branch reaches only a megabyte, so it skips an unconditional one instead.
#define OVER_THE_NEXT (2u << 5)

static void emit(struct assembler *code, uint32_t word) { emit_bytes(code, &word, sizeof word); }

static uint32_t words_to(const struct assembler *code, uintptr_t target, unsigned width) {
    return (target - next_address(code)) >> 2 & ((1u << width) - 1);
}

void emit_copy(struct assembler *code, const struct instruction *instruction, const uint8_t *bytes, uintptr_t base) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    if (instruction->displacement_at) { // adrp
        uint32_t pages = ((base + instruction->target) >> 12) - (next_address(code) >> 12);
        word = (word & 0x9f00001f) | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
    }
    emit(code, word);
}

void emit_jump(struct assembler *code, uintptr_t target) { emit(code, 0x14000000 | words_to(code, target, 26)); }

void emit_hold(struct assembler *code) { emit_jump(code, next_address(code)); }

void emit_branch(struct assembler *code, const struct instruction *branch, const uint8_t *bytes, bool when_taken,
                 uintptr_t target) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    bool is_on_flags = branch->reads == FLAGS, is_on_a_bit = !is_on_flags && word >> 25 & 1;
    uint32_t negation = is_on_flags ? 1 : 1 << 24, distance = is_on_a_bit ? 0x3fffu << 5 : 0x7ffffu << 5;
    emit(code, ((word & ~distance) ^ (when_taken ? negation : 0)) | OVER_THE_NEXT);
    emit_jump(code, target);
}

void emit_zero_result(struct assembler *code) { emit(code, 0x52800000); }

void emit_turn(struct assembler *code, unsigned turn, uintptr_t literals) {
    emit(code, 0xa9be7bf0);                                                       // stp x16, x30, [sp, -32]!
    emit(code, 0x58000010 | words_to(code, literals, 19) << 5);                   // ldr x16, the loop's address
    emit(code, 0xa90143f1);                                                       // stp x17, x16, [sp, 16]
    emit(code, 0x58000010 | words_to(code, literals + sizeof literals, 19) << 5); // ldr x16, the gate
    emit(code, 0x52800011 | (turn & 0xffff) << 5);                                // mov w17, turn
    emit(code, 0xd63f0200);                                                       // blr x16
    emit(code, 0xf9400bf1);                                                       // ldr x17, [sp, 16]
    emit(code, 0xa8c27bf0);                                                       // ldp x16, x30, [sp], 32
}

void emit_give_up(struct assembler *code, uintptr_t target) {
    emit(code, 0x54000003 | OVER_THE_NEXT); // b.cc
    emit_jump(code, target);
}

void emit_last_count(struct assembler *code, operands counter, operands limit) {
    enum { ZERO = 31 };
    emit(code, 0xaa0003e0 | (limit ? __builtin_ctzll(limit) : ZERO) << 16 | __builtin_ctzll(counter)); // mov
    emit(code, 0xeb1f03ff);                                                                            // cmp xzr, xzr
}

void emit_undo(struct assembler *code, const uint8_t *bytes, size_t size) {
    for (uint32_t word; size; size -= sizeof word) {
        memcpy(&word, bytes + size - sizeof word, sizeof word);
        if ((word & 0xffffffbf) == 0xd503233f) emit(code, word | 0x80); // autiasp or autibsp
    }
}

void emit_detour(struct assembler *code, uintptr_t detour, uintptr_t gate) {
    emit(code, 0x10000006 | words_to(code, detour, 19) << 5); // adr x6
    emit(code, 0x58000010 | words_to(code, gate, 19) << 5);   // ldr x16
    emit(code, 0xd61f0200);                                   // br x16
}
