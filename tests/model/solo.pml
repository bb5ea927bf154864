/* native/team/solo.c for a team of 2. Member 0 may block until member 1 has run, which only the watcher can bring
   about. Member 1 must run exactly once in each region. */

#define MEMBERS 2
#define REGIONS 3
#include "bell.inc"

byte unclaimed, latest_serial, mail, joined, runs_of_member_1;
bit watched, finished;

inline claim(expected) {
    atomic { won = (expected != 0 && unclaimed == expected); if :: won -> unclaimed = 0 :: else fi }
}

active proctype caller() {
    byte serial;
    bit won;
    for (serial : 1 .. REGIONS) {
        runs_of_member_1 = 0;
        latest_serial = serial;
        unclaimed = serial;
        if :: !watched -> watched = 1; ring(1) :: else fi;
        if
        :: true -> skip
        :: true -> runs_of_member_1 > 0
        fi;
        claim(serial);
        if
        :: won -> runs_of_member_1++
        :: else -> joined == serial
        fi;
        assert(runs_of_member_1 == 1)
    }
    finished = 1;
    ring(1)
}

active proctype watcher() {
    byte serial, watched_serial, seen;
    bit timed, won;
    do
    :: mail != joined -> asleep[1] = 0; runs_of_member_1++; joined = mail
    :: mail == joined && finished -> break
    :: else ->
        asleep[1] = 1;
        if
        :: finished
        :: else ->
            timed = watched;
            if
            :: timed ->
                serial = latest_serial;
                if
                :: serial != watched_serial -> watched_serial = serial
                :: else ->
#ifdef LOOKING_BEFORE_DISARMING
                    seen = unclaimed;
                    watched = 0;
#else
                    watched = 0;
                    seen = unclaimed;
#endif
                    if :: seen == serial -> claim(seen) :: else -> won = 0 fi;
                    if
                    :: won -> mail = seen; ring(1); timed = 0
                    :: !won && !seen -> timed = 0
                    :: else -> watched = 1
                    fi
                fi
            :: else
            fi;
            if
            :: timed
            :: else -> atomic { in_futex[1] = asleep[1] }; !in_futex[1]
            fi
        fi
    od
}
