#include "spin/assembler.h"

#include <string.h>

enum { LONG_BRANCH = 0x80, IF_CARRY = 2 };

static void emit_distance(struct assembler *code, const char *opcode, uintptr_t target) {
    emit_bytes(code, opcode, strlen(opcode));
    int32_t distance = target - (next_address(code) + sizeof distance);
    emit_bytes(code, &distance, sizeof distance);
}

static void emit_jump_if(struct assembler *code, unsigned condition, uintptr_t target) {
    emit_distance(code, (char[]){0x0f, (char)(LONG_BRANCH | condition), 0}, target);
}

void emit_copy(struct assembler *code, const struct instruction *instruction, const uint8_t *bytes, uintptr_t base) {
    emit_bytes(code, bytes, instruction->length);
    if (!instruction->displacement_at) return;
    int32_t distance = base + instruction->target - next_address(code);
    memcpy(code->at - instruction->length + instruction->displacement_at, &distance, sizeof distance);
}

void emit_jump(struct assembler *code, uintptr_t target) { emit_distance(code, "\xe9", target); }

void emit_hold(struct assembler *code) { emit_bytes(code, "\xeb\xfe", HOLD_BYTES); }

void emit_branch(struct assembler *code, const struct instruction *branch, const uint8_t *bytes, bool when_taken,
                 uintptr_t target) {
    (void)branch;
    // No prefix is either of these. The lowest bit of a condition negates it.
    while (*bytes != 0x0f && *bytes >> 4 != 7) bytes++;
    emit_jump_if(code, (bytes[*bytes == 0x0f] & 15) ^ !when_taken, target);
}

void emit_zero_result(struct assembler *code) { emit_bytes(code, "\x31\xc0", 2); }

void emit_turn(struct assembler *code, unsigned turn, uintptr_t literals) {
    emit_bytes(code, "\x48\x8d\x64\x24\x80", 5); // lea -128(%rsp), %rsp
    emit_distance(code, "\xff\x35", literals);   // push
    emit_bytes(code, "\x68", 1);                 // push
    emit_bytes(code, &turn, sizeof turn);
    emit_distance(code, "\xff\x15", literals + sizeof literals); // call
}

void emit_give_up(struct assembler *code, uintptr_t target) { emit_jump_if(code, IF_CARRY, target); }

static void emit_on_registers(struct assembler *code, uint8_t opcode, operands target, operands source) {
    unsigned to = __builtin_ctzll(target), from = __builtin_ctzll(source);
    emit_bytes(code, (uint8_t[]){0x48 | from / 8 << 2 | to / 8, opcode, 0xc0 | from % 8 << 3 | to % 8}, 3);
}

void emit_last_count(struct assembler *code, operands counter, operands limit) {
    enum { XOR = 0x31, CMP = 0x39, MOV = 0x89 };
    emit_on_registers(code, limit ? MOV : XOR, counter, limit ? limit : counter);
    emit_on_registers(code, CMP, counter, counter);
}

void emit_undo(struct assembler *code, const uint8_t *bytes, size_t size) {
    // Each push becomes a pop. No byte of endbr64 looks like one.
    while (size--)
        if (bytes[size] >> 3 == 0x50 >> 3) emit_bytes(code, &(uint8_t){bytes[size] | 8}, 1);
}

void emit_detour(struct assembler *code, uintptr_t detour, uintptr_t gate) {
    emit_distance(code, "\x4c\x8d\x1d", detour); // lea, to %r11
    emit_distance(code, "\xff\x25", gate);       // jmp
}
