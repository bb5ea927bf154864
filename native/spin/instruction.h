// As much of a machine instruction as it takes to prove that a loop only waits. Each architecture has its own decoder.
#pragma once

#include "base/system.h"

enum instruction_kind {
    UNKNOWN_EFFECT, // only its length is known, so no loop that holds it is touched
    COMPUTES,       // does nothing but set `writes` from `reads`
    SELECTS,        // the same, choosing one of two values by the flags
    PAUSES,         // does nothing at all
    BRANCHES,       // to `target`, depending on `reads`
    JUMPS,          // to `target`; from here on, none simply goes on to the next
    JUMPS_ANYWHERE, // through a register or a table
    CALLS,          // `target`, or something unknown where that is 0
    CALLS_BY_SLOT,  // the function whose address is stored at `target`
    ENDS,           // returns or traps
};

// A set of what an instruction reads or writes. The general registers take the low bits.
typedef uint64_t operands;
#define FLAGS ((operands)1 << 32)
#define MEMORY ((operands)1 << 33)
#define CLOCK ((operands)1 << 34)

struct instruction {
    uint64_t address, target; // a target of any other kind is an address that the instruction forms
    operands reads, writes;   // a call writes all that the callee may overwrite
    uint16_t target_index;    // in its function's listing, for a jump or branch
    uint8_t length, kind;
    uint8_t displacement_at; // where it holds a distance from itself, or 0
    bool is_hint;            // tells the processor that the thread is spinning
    bool keeps_carry;        // reads the flags only to leave that one as it was
    bool tests_carry;        // a branch that would see such a flag
    bool is_entry;           // something jumps here
    bool is_claimed;         // by a loop that has been proved
};

// What earlier instructions of a function have shown. Starts as zeroes.
struct decoder {
    uint64_t pages[32];
};

// False for bytes that are no instruction, or for one whose registers a turn could not preserve.
bool decode_instruction(struct decoder *decoder, const uint8_t *bytes, size_t room, uint64_t address,
                        struct instruction *instruction);

// The next bytes that may be such a hint, or null.
const uint8_t *find_hint(const uint8_t *from, const uint8_t *end);

// The slot that the linker's stub at this address jumps through, or 0 if it is no such stub.
uint64_t slot_of_import_stub(const uint8_t *bytes, size_t room, uint64_t address);

// Whether it goes on to the next or branches, and a copy of it elsewhere can do the same.
bool can_move(const struct instruction *instruction, const uint8_t *bytes);

// Whether a function's jump has to come after this, its first instruction or one of the next.
bool precedes_entry_jump(const uint8_t *bytes);
