/* The door of native/openblas/forks.c: two callers and two forking threads. One caller holds a lock that a later fork
   handler takes. A lost wake-up or a deadlock is an invalid end state. Ending the workers under a call fails an
   assertion. */

#define DRAINING 4
#define CLOSED 8
#define STOPPING 16

byte state, sleepers, calls;
bit is_locked, is_stuck;

inline wake() { sleepers = 0 }

/* Only `gives_up` ends a sleep unwoken. */
inline sleep(seen, gives_up) {
    atomic { if :: state == seen -> sleepers = sleepers | 1 << _pid :: else fi };
    atomic { !(sleepers & 1 << _pid) || gives_up -> sleepers = sleepers & ~(1 << _pid); seen = 0 }
}

#ifdef WITHOUT_PASSING_A_STUCK_FORK
#define STUCK false
#else
#define STUCK is_stuck
#endif

active [2] proctype caller() {
    byte seen;
    if :: _pid == 0 -> atomic { !is_locked -> is_locked = 1 } :: else fi;
    do
    :: seen = state;
        if
        :: seen & STOPPING -> sleep(seen, false)
        :: seen & CLOSED && !(seen & STOPPING) && !STUCK -> sleep(seen, STUCK)
        :: seen & DRAINING -> sleep(seen, true)
        :: !(seen & STOPPING) && (!(seen & CLOSED) || STUCK) ->
            atomic { if :: state == seen -> state++; calls++; break :: else fi }
        :: else
        fi
    od;
    atomic { calls--; state--; seen = state };
    if
#ifndef WITHOUT_WAKING_THE_FORK
    :: seen == DRAINING -> wake()
#endif
    :: seen == CLOSED ->
        if
        :: atomic { state == CLOSED -> state = CLOSED | STOPPING };
            assert(calls == 0);
            state = state & ~STOPPING;
            wake()
        :: else
        fi
    :: else
    fi;
    if :: _pid == 0 -> is_locked = 0 :: else fi
}

active [2] proctype forker() {
    byte seen;
    do
    :: seen = state;
        if
        :: seen & (DRAINING | CLOSED | STOPPING) -> sleep(seen, false)
        :: else -> atomic { if :: state == seen -> state = state | DRAINING; break :: else fi }
        fi
    od;
    do
    :: atomic { if :: state == DRAINING -> state = CLOSED; assert(calls == 0); break :: else -> seen = state fi };
        sleep(seen, false)
    od;
    is_stuck = is_locked;
    do
    :: atomic { !is_locked -> is_locked = 1; is_stuck = 0; break }
    :: is_locked && !is_stuck -> is_stuck = 1
    od;
    is_locked = 0;
    state = state & ~(DRAINING | CLOSED);
    wake()
}
