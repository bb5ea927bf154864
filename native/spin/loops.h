// Finds the loops of a function that can only be waits.
//
// The function is decoded from its first byte to its last, and every branch has to land on an instruction. A wait is a
// cycle of its control flow that stores nothing, calls nothing but sched_yield, and hands no value from one lap to the
// next. Each lap then repeats the last, until another thread changes the memory that it tests or a timeout comes.
#pragma once

#include "loader/elf_file.h"
#include "spin/instruction.h"

// Further forms of wait, for where a library's source is known to have them.
enum form {
    SEARCHES = 1,    // a lap also steps round a ring of flags, whose index starts again each time round
    COUNTS = 2,      // a lap pauses and counts, and the count does nothing but time the wait out
    BARE_PAUSES = 4, // a pause in no proved loop. Taking longer there is all that is safe.
};

// The registers of a counted wait. One that counts down to 0 has no limit.
struct count {
    uint32_t counter, limit;
};

enum { MOST_STEPS = 40, MOST_INSTRUCTIONS = 16384, MOST_CYCLES = 256 };

struct spin_loop {
    uint64_t address;          // a jump fits here, over instructions of this loop that nothing else enters
    int32_t steps[MOST_STEPS]; // its instructions in the order that they run, as distances from `address`
    uint8_t step_count;
    uint8_t turn_after; // the step after which the wait is known to go on
    uint8_t turn;       // the TURN_ flags that describe it
    struct count count;
};

struct cycle {
    uint16_t steps[MOST_STEPS]; // indices into the listing
    uint8_t step_count, turn_after, turn;
    struct count count;
};

// One decoded function, and room to search it.
struct listing {
    struct function function;
    bool has_unknown_entries;
    size_t count, cycle_count;
    struct cycle cycles[MOST_CYCLES];
    struct instruction instructions[MOST_INSTRUCTIONS];
};

// False where that cannot be done beyond doubt. `yield_slot` is sched_yield's, or 0.
bool list_function(struct listing *listing, const struct elf_file *file, struct function function, uint64_t yield_slot);

// Stores at most `room` loops, and returns how many there are. Of a bare pause, the steps are a straight stretch.
size_t find_spin_loops(struct listing *listing, const struct elf_file *file, unsigned forms, struct spin_loop *loops,
                       size_t room);
