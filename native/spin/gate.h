// The way from a redirected loop into our code. The gate preserves every register, so the loop cannot tell.
#pragma once

#include "base/system.h"

// What a loop says of itself at each turn. These are macros for the gates' assembly.
#define TURN_FIRST 1      // of a new wait
#define TURN_TIMED 2      // the loop has a timeout, after which the library sleeps
#define TURN_EXPIRED 4    // and by the library's own clock that has come
#define TURN_SEARCH 8     // it is a step round a ring of flags, which may be no wait at all
#define TURN_YIELDED 16   // the original loop called sched_yield here
#define TURN_BARE 32      // a pause in a loop that is not proved, so no turn is known to be a wait's first
#define TURN_COPY_SHIFT 8 // above this, the number of the loaded library

struct turn_state {
    int32_t quick_turns; // so many turns only pause, before the next that reaches on_spin_turn
    uint32_t seen;       // every turn adds its flags, for on_spin_turn to clear
};

// Each library that redirects loops defines this. True ends a timed loop as its timeout would.
typedef bool turn_taker(unsigned turn, struct turn_state *state);
turn_taker on_spin_turn;

// The runtime also defines this, for the end of a thread that has taken a turn.
void on_waiters_end(void);

// Readies the gate, and returns its address.
uintptr_t open_gate(void);

// On x86-64, once the gate is open, assembly may also use call_keeping_vectors(argument, function), on any stack.

// The address that leads from a detour to on_entry.
uintptr_t open_entry_gate(void);

// For each architecture's gate.
void prepare_turn_states(void);
bool take_full_turn(unsigned turn); // with every register saved

#define AS_TEXT(value) #value
#define NUMBER_IN_ASSEMBLY(macro) AS_TEXT(macro)
