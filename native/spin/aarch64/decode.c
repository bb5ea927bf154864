#include "spin/instruction.h"

#include <string.h>

enum { ZERO_OR_STACK = 31 };
#define CALLER_SAVED ((operands)0x4007ffff)
#define MATCHES(mask, value) ((word & (mask)) == (value))

static int64_t signed_field(uint32_t word, unsigned first, unsigned width) {
    int64_t field = word >> first & ((1u << width) - 1), sign = (int64_t)1 << (width - 1);
    return (field ^ sign) - sign;
}

// No loop that we accept writes register 31, so reading it depends on nothing.
static operands register_at(uint32_t word, unsigned first) {
    unsigned number = word >> first & 31;
    return number == ZERO_OR_STACK ? 0 : (operands)1 << number;
}

static void set(struct instruction *instruction, enum instruction_kind kind, operands reads, operands writes) {
    instruction->kind = kind;
    instruction->reads = reads;
    instruction->writes = writes;
}

static bool describe_control(struct instruction *instruction, uint32_t word) {
    int64_t words = 0;
    if (MATCHES(0x7c000000, 0x14000000)) { // b, bl
        words = signed_field(word, 0, 26);
        set(instruction, word >> 31 ? CALLS : JUMPS, 0, word >> 31 ? CALLER_SAVED | FLAGS : 0);
    } else if (MATCHES(0xff000000, 0x54000000)) { // b.cond
        words = signed_field(word, 5, 19);
        set(instruction, (word & 14) == 14 ? JUMPS : BRANCHES, FLAGS, 0);
    } else if (MATCHES(0x7c000000, 0x34000000)) { // cbz, cbnz, tbz, tbnz
        words = signed_field(word, 5, word >> 25 & 1 ? 14 : 19);
        set(instruction, BRANCHES, register_at(word, 0), 0);
    } else if (MATCHES(0xfe000000, 0xd6000000)) { // br, blr, ret
        unsigned operation = word >> 21 & 7;
        set(instruction, operation == 0 ? JUMPS_ANYWHERE : operation == 1 ? CALLS : ENDS, 0, CALLER_SAVED | FLAGS);
        return true;
    } else {
        return false;
    }
    instruction->target = instruction->address + 4 * words;
    return true;
}

static void describe_address(struct decoder *decoder, struct instruction *instruction, uint32_t word) {
    if (MATCHES(0x1f000000, 0x10000000)) { // adr, adrp
        int64_t distance = signed_field(word, 5, 19) * 4 + (word >> 29 & 3);
        if (word >> 31) {
            instruction->target = decoder->pages[word & 31] = (instruction->address & -4096) + distance * 4096;
            instruction->displacement_at = 1;
            set(instruction, COMPUTES, 0, register_at(word, 0));
        } else {
            instruction->target = instruction->address + distance;
        }
    } else if (MATCHES(0xffc00000, 0x91000000) && decoder->pages[word >> 5 & 31]) { // add, after adrp
        instruction->target = decoder->pages[word >> 5 & 31] + (word >> 10 & 4095);
    }
}

static void describe_load(struct instruction *instruction, uint32_t word) {
    bool is_load = word >> 22 & 3 && !(word >> 30 == 3 && word >> 23 & 1); // and no prefetch
    bool by_offset = MATCHES(0x3f000000, 0x39000000) || MATCHES(0x3f200c00, 0x38000000);
    bool by_register = MATCHES(0x3f200c00, 0x38200800);
    bool is_ordered = MATCHES(0x3f7f7c00, 0x085f7c00) || MATCHES(0x3ffffc00, 0x38bfc000); // ldar, ldaxr, ldapr
    operands reads = MEMORY | register_at(word, 5) | (by_register ? register_at(word, 16) : 0);
    if (is_ordered || (is_load && (by_offset || by_register))) set(instruction, COMPUTES, reads, register_at(word, 0));
}

static void describe_computation(struct instruction *instruction, uint32_t word) {
    operands result = register_at(word, 0), first = register_at(word, 5), both = first | register_at(word, 16);
    operands arithmetic_flags = word >> 29 & 1 ? FLAGS : 0, logical_flags = (word >> 29 & 3) == 3 ? FLAGS : 0;
    if (MATCHES(0x1f800000, 0x11000000)) set(instruction, COMPUTES, first, result | arithmetic_flags); // add, sub
    if (MATCHES(0x1f000000, 0x0b000000)) set(instruction, COMPUTES, both, result | arithmetic_flags);
    if (MATCHES(0x1f800000, 0x12000000)) set(instruction, COMPUTES, first, result | logical_flags); // and, orr, eor
    if (MATCHES(0x1f000000, 0x0a000000)) set(instruction, COMPUTES, both, result | logical_flags);
    if (MATCHES(0x3f800000, 0x12800000)) set(instruction, COMPUTES, 0, result);     // movn, movz
    if (MATCHES(0x3f800000, 0x13000000)) set(instruction, COMPUTES, first, result); // shifts and extensions
    if (MATCHES(0x7fe0f000, 0x1ac02000)) set(instruction, COMPUTES, both, result);
    if (MATCHES(0x7fffe000, 0x5ac00000)) set(instruction, COMPUTES, first, result); // rbit, rev, clz
    if (MATCHES(0x7f000000, 0x1b000000)) set(instruction, COMPUTES, both | register_at(word, 10), result); // madd
    if (MATCHES(0x3fe00800, 0x1a800000)) set(instruction, SELECTS, both | FLAGS, result); // csel, csinc
    if (MATCHES(0xffffffe0, 0xd53be040)) set(instruction, COMPUTES, CLOCK, result);       // the counter
    if (MATCHES(0xffffffe0, 0xd53be000)) set(instruction, COMPUTES, 0, result);           // its frequency
    // A result in register 31 with no flags set moves the stack, or is pointless.
    if (!instruction->writes) instruction->kind = UNKNOWN_EFFECT;
}

bool decode_instruction(struct decoder *decoder, const uint8_t *bytes, size_t room, uint64_t address,
                        struct instruction *instruction) {
    uint32_t word;
    if (room < sizeof word) return false;
    memcpy(&word, bytes, sizeof word);
    // A system call discards the SVE registers.
    if (MATCHES(0x1e000000, 0x04000000)) return false;
    *instruction = (struct instruction){.address = address, .length = sizeof word};
    if (word == 0xd503201f || word == 0xd503203f || word == 0xd503205f) { // nop, yield, wfe
        instruction->kind = PAUSES;
        instruction->is_hint = word == 0xd503203f;
    } else if (MATCHES(0xfffff0ff, 0xd50330bf) || word == 0xd5033fdf) { // dmb, isb
        instruction->kind = COMPUTES;
    } else if (!describe_control(instruction, word)) {
        describe_address(decoder, instruction, word);
        describe_load(instruction, word);
        describe_computation(instruction, word);
    }
    return true;
}

const uint8_t *find_hint(const uint8_t *from, const uint8_t *end) {
    return from < end ? memmem(from, end - from, "\x3f\x20\x03\xd5", 4) : NULL;
}

uint64_t slot_of_import_stub(const uint8_t *bytes, size_t room, uint64_t address) {
    uint32_t words[3];
    if (room < sizeof words) return 0;
    memcpy(words, bytes, sizeof words);
    unsigned skipped = words[0] == 0xd503245f; // bti c
    uint32_t word = words[skipped + 1];
    struct decoder decoder = {0};
    struct instruction page;
    decode_instruction(&decoder, bytes + 4 * skipped, 4, address + 4 * skipped, &page);
    // adrp x16, PAGE; ldr x17, [x16, OFFSET]
    return decoder.pages[16] && MATCHES(0xffc003ff, 0xf9400211) ? decoder.pages[16] + 8 * (word >> 10 & 4095) : 0;
}

bool can_move(const struct instruction *instruction, const uint8_t *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    bool reads_own_address =
        MATCHES(0x9f000000, 0x10000000) || MATCHES(0x3b000000, 0x18000000); // adr, ldr of a literal
    return instruction->kind <= BRANCHES && !reads_own_address;
}

// An indirect call may land only on these: bti, paciasp, pacibsp.
bool precedes_entry_jump(const uint8_t *bytes) {
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return MATCHES(0xffffff3f, 0xd503241f) || MATCHES(0xffffffbf, 0xd503233f);
}
