#include "onednn/generated.h"

#include <string.h>

enum { SHORTEST = 57, LONGEST = 64, WIDE = 0x48, SENSE = 64 };
enum { RAX, RCX, RBX = 3, RSP, RBP };

struct model {
    uint8_t bytes[LONGEST];
    size_t size;
};

#define ADD(model, ...) add(model, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

// Returns where the next goes.
static size_t add(struct model *model, const uint8_t *bytes, size_t size) {
    memcpy(model->bytes + model->size, bytes, size);
    return model->size += size;
}

static void add_operand(struct model *model, unsigned other, unsigned base, uint8_t offset) {
    bool has_offset = offset || base % 8 == RBP;
    ADD(model, has_offset << 6 | other << 3 | base % 8);
    if (base % 8 == RSP) ADD(model, 0x24);
    if (has_offset) ADD(model, offset);
}

static void land(struct model *model, size_t after_jump) { model->bytes[after_jump - 1] = model->size - after_jump; }

// What meet_in_part does, but for the waiting.
static void write_model(struct model *model, unsigned meeting, unsigned count) {
    unsigned spare = meeting != RAX && count != RAX ? RAX : meeting != RBX && count != RBX ? RBX : RCX;
    uint8_t on_meeting = WIDE | meeting / 8, push = 0x50 | spare, pop = 0x58 | spare;
    size_t if_alone = ADD(model, WIDE | count / 8, 0x83, 0xf8 | count % 8, 1, 0x76, 0); // cmp $1, count; jbe
    ADD(model, push, on_meeting, 0x8b);                                                 // mov sense, spare
    add_operand(model, spare, meeting, SENSE);
    ADD(model, push, 0xb8 | spare, 1, 0, 0, 0, 0xf0, on_meeting, 0x0f, 0xc1); // mov $1, spare; lock xadd to arrivals
    add_operand(model, spare, meeting, 0);
    ADD(model, WIDE, 0x83, 0xc0 | spare, 1, WIDE | count / 8 << 2, 0x39, 0xc0 | count % 8 << 3 | spare); // add; cmp
    size_t unless_last = ADD(model, pop, 0x75, 0);                                                       // jne
    ADD(model, on_meeting, 0xc7); // mov $0, arrivals
    add_operand(model, 0, meeting, 0);
    ADD(model, 0, 0, 0, 0, WIDE, 0xf7, 0xd0 | spare, on_meeting, 0x89); // not spare; mov spare, sense
    add_operand(model, spare, meeting, SENSE);
    size_t after_last = ADD(model, 0xeb, 0); // jmp
    land(model, unless_last);
    ADD(model, 0xf3, 0x90, on_meeting, 0x3b); // pause; cmp sense, spare
    add_operand(model, spare, meeting, SENSE);
    ADD(model, 0x74, after_last - model->size - 2); // je
    land(model, after_last);
    ADD(model, pop);
    land(model, if_alone);
}

bool find_barrier(uint8_t *start, const uint8_t *end, struct generated_barrier *found) {
    enum { JBE = 0x76, JBE_AT = 4, LOAD_AT = 7 };
    for (uint8_t *at = start; end - at >= SHORTEST; at++) {
        uint8_t *branch = memchr(at + JBE_AT, JBE, end - at - SHORTEST + 1);
        if (!branch) break;
        at = branch - JBE_AT;
        if (at[1] != 0x83 || at[LOAD_AT + 1] != 0x8b) continue;
        unsigned count = at[0] % 2 * 8 + at[2] % 8, meeting = at[LOAD_AT] % 2 * 8 + at[LOAD_AT + 2] % 8;
        struct model model = {0};
        write_model(&model, meeting, count);
        if (meeting == RSP || count == RSP || model.size > (size_t)(end - at) || memcmp(at, model.bytes, model.size))
            continue;
        *found = (struct generated_barrier){at, model.size, meeting, count};
        return true;
    }
    return false;
}
