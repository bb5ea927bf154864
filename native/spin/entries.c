#include "spin/entries.h"
#include "spin/assembler.h"

enum { LONGEST_START = 32 };

static bool is_jumped_into(const struct listing *listing, size_t size) {
    const struct instruction *step = listing->instructions, *end = step + listing->count;
    for (; step < end && step->address < listing->function.address + size; step++)
        if (step->is_entry) return true;
    return false;
}

void plan_entry(struct entry_point *entry, const struct elf_file *file, const struct listing *listing) {
    struct function function = entry->function;
    const uint8_t *bytes = elf_bytes(file, function.address, function.size);
    size_t room = smaller(function.size, LONGEST_START), skipped = 0, at = 0, covered = 0;
    struct decoder decoder = {0};
    for (struct instruction step; at < skipped + JUMP_BYTES; at += step.length) {
        if (!decode_instruction(&decoder, bytes + at, room - at, function.address + at, &step)) return;
        if (!can_move(&step, bytes + at)) return;
        if (at == skipped && precedes_entry_jump(bytes + at))
            skipped += step.length;
        else if (!covered++ && step.length < HOLD_BYTES)
            return;
    }
    // Nothing can land inside a jump that replaces one instruction.
    if (listing ? is_jumped_into(listing, at) : covered > 1) return;
    entry->skipped = skipped;
    entry->moved = at;
}
