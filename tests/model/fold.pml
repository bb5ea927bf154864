/* The hand-over of native/team/guests.c and parking.c, for a caller and two guests over two regions.

   A body may wait, in a way that the runtime cannot see, until a teammate's has begun, and a guest may ask to go home.
   A parked thread may want its member back at any time. A timeout is the watcher's right to look, or to stop watching,
   whenever it likes; only a thread that watches may rescue. Each body must run once in each region, a member on one
   thread at a time, and nobody may be left asleep. */

#define MEMBERS 5 /* bells: those of three members, and of two parked threads */
#define PARKED(member) (member + 2)
#define REGIONS 2
#define NOBODY 0
#include "bell.inc"

mtype = { AT_HOME, LENT, TAKEN, CALLED_HOME, NOT_FOLDED, FOLDED, RESCUING, RESCUED };

mtype state[3] = AT_HOME, status = NOT_FOLDED;
byte watcher, region, arrivals, mail[3], begun[3], ended[3], awaited[3];
bit runs[3], is_wanted[3], dismissed;

inline call_home(member) {
    if
    :: atomic { state[member] == LENT -> state[member] = CALLED_HOME }; ring(PARKED(member))
    :: else
    fi
}

inline rescue() {
    if
    :: atomic { status == FOLDED -> status = RESCUING };
        call_home(1); ring(PARKED(1));
        call_home(2); ring(PARKED(2));
        status = RESCUED
    :: else
    fi
}

#define IS_RESCUED (status == RESCUING || status == RESCUED)

inline acquire(member) { atomic { assert(!runs[member]); runs[member] = 1 } }

inline finish_body(member) {
    atomic {
        begun[awaited[member]] == mail[member] ->
        assert(ended[member] == mail[member] - 1);
        ended[member]++
    }
}

inline report_arrival() { arrivals++; ring(0) }

inline carry(guest) {
    if
    :: atomic { state[guest] == LENT -> state[guest] = TAKEN };
        acquire(guest);
        if
        :: ended[guest] < mail[guest] ->
            begun[guest] = mail[guest];
            if
            :: true -> finish_body(guest); report_arrival()
            :: true -> asks_for_home = 1
            fi
        :: else
        fi;
        runs[guest] = 0;
        if
        :: asks_for_home ->
            asks_for_home = 0;
            rescue();
            state[guest] = CALLED_HOME;
            ring(PARKED(guest))
        :: else ->
            /* The look comes first, as it can without a fence. */
            was_wanted = (is_wanted[guest] || IS_RESCUED);
            state[guest] = LENT;
            if :: was_wanted -> was_wanted = 0; call_home(guest) :: else fi
        fi
    :: else
    fi
}

active proctype caller() {
    bit asks_for_home, was_wanted;
    do
    :: region == REGIONS -> break
    :: else ->
        atomic {
            region++;
            /* Member 0 begins before it carries anyone, so waiting for it is no wait. */
            if
            :: awaited[0] = 0; awaited[1] = 2; awaited[2] = 0
            :: awaited[0] = 1; awaited[1] = 0; awaited[2] = 0
            :: awaited[0] = 2; awaited[1] = 0; awaited[2] = 1
            fi
        }
        status = FOLDED;
#ifndef WITHOUT_APPOINTING_A_WATCHER
        if
        :: watcher == NOBODY ->
            if
            :: state[2] == LENT -> ring(PARKED(2))
            :: else -> if :: state[1] == LENT -> ring(PARKED(1)) :: else fi
            fi
        :: else
        fi;
#endif
        mail[1] = region;
        mail[2] = region;
        ring(1);
        ring(2);
        atomic { mail[0] = region; begun[0] = region }
        finish_body(0);
        carry(1);
        carry(2);
        wait_until(0, arrivals == 2);
        arrivals = 0;
        assert(ended[1] == region && ended[2] == region);
        /* After a rescue, each member comes home to help with tasks. */
        status != RESCUED || (state[1] != LENT && state[2] != LENT);
        atomic { status != RESCUING -> status = NOT_FOLDED }
    od;
    dismissed = 1;
    ring(1); call_home(1);
    ring(2); call_home(2)
}

inline watch() {
    if
    :: watcher != _pid && status == FOLDED -> atomic { if :: watcher == NOBODY -> watcher = _pid :: else fi }
    :: else
    fi
}

inline stay_parked() {
    runs[_pid] = 0;
    state[_pid] = LENT;
    report_arrival();
    do
    :: state[_pid] == CALLED_HOME -> break
    :: else ->
        asleep[PARKED(_pid)] = 1;
        watch();
        if :: is_wanted[_pid] || IS_RESCUED -> call_home(_pid) :: else fi;
        was_taken = (IS_RESCUED && state[_pid] != CALLED_HOME);
        if
        :: state[_pid] == CALLED_HOME
        :: else ->
            atomic { in_futex[PARKED(_pid)] = asleep[PARKED(_pid)] }
            if
            :: !in_futex[PARKED(_pid)]
#ifndef WITHOUT_LOOKING_AGAIN_AT_A_TAKEN_MEMBER
            :: was_taken && state[_pid] == LENT -> in_futex[PARKED(_pid)] = 0
#endif
            :: watcher == _pid && status == FOLDED -> in_futex[PARKED(_pid)] = 0; rescue()
            :: watcher == _pid && status == NOT_FOLDED ->
                in_futex[PARKED(_pid)] = 0;
                watcher = NOBODY;
#ifdef WITHOUT_LOOKING_AFTER_RESIGNING
                atomic { in_futex[PARKED(_pid)] = asleep[PARKED(_pid)] }; !in_futex[PARKED(_pid)]
#endif
            /* Nothing may depend on this, so it happens only while the caller is on its way. */
            :: !is_wanted[_pid] && begun[0] < region -> in_futex[PARKED(_pid)] = 0; is_wanted[_pid] = 1; call_home(_pid)
            fi
        fi
    od;
    atomic { asleep[PARKED(_pid)] = 0; is_wanted[_pid] = 0; state[_pid] = AT_HOME }
    atomic { was_watcher = (watcher == _pid); if :: was_watcher -> watcher = NOBODY :: else fi }
#ifndef WITHOUT_RESCUING_ON_LEAVING
    if :: was_watcher || (status == FOLDED && watcher == NOBODY) -> was_watcher = 0; rescue() :: else fi;
#endif
    acquire(_pid)
}

active [2] proctype worker() {
    bit was_watcher, was_taken;
    acquire(_pid);
    do
    :: true ->
        wait_until(_pid, ended[_pid] < mail[_pid] || dismissed);
        if :: dismissed -> break :: else fi;
        begun[_pid] = mail[_pid];
        finish_body(_pid);
        if
        :: !IS_RESCUED -> stay_parked()
        :: true -> report_arrival() /* it may also refuse */
        fi
    od
}
