#include "cure/pauses.h"
#include "base/capacity.h"
#include "wait/contention.h"

#include <unistd.h>

enum {
    LONGEST_GAP_NS = 30 * 1000, // between two looks. After a longer one the thread has been at work.
    // A library may time its first pauses, to learn how many make up its spin. A nap among them would cut that short.
    FIRST_PAUSES = 16384,
    SHORTEST_NAP_NS = 100 * 1000,
    NAPS_PER_WAIT_SO_FAR = 4,
    // Such a loop may count its laps before it sleeps for good, and napping would put that off for minutes.
    LONGEST_NAPPING_NS = 20 * 1000 * 1000,
};

static THREAD_LOCAL uint64_t started_ns, looked_ns;
static THREAD_LOCAL bool is_main; // and so no idle worker, which may open no file

bool take_turn_at_any_pause(unsigned turn, struct turn_state *state) {
    if (!(turn & TURN_BARE)) return on_spin_turn(turn, state);
    uint64_t now_ns = monotonic_ns();
    if (unlikely(!looked_ns)) {
        looked_ns = now_ns;
        is_main = own_thread_id() == getpid();
        state->quick_turns = FIRST_PAUSES;
        return false;
    }
    if (now_ns - looked_ns > LONGEST_GAP_NS) {
        started_ns = now_ns;
        state->seen |= TURN_FIRST;
        if (is_main) capacity_at(now_ns); // keeps the quota fresh for all
    }
    // A timed wait is told when spinning no longer pays.
    if (on_spin_turn(turn | TURN_TIMED, state)) {
        static _Atomic uint32_t never_changed;
        uint64_t waited_ns = now_ns - started_ns;
        if (waited_ns < LONGEST_NAPPING_NS && (machine_is_crowded(now_ns) || capacity_between_calls(now_ns).quota))
            futex_wait(&never_changed, 0, SHORTEST_NAP_NS + waited_ns / NAPS_PER_WAIT_SO_FAR);
        else
            state->seen = TURN_FIRST;
    }
    looked_ns = monotonic_ns();
    return false;
}
