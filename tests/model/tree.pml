/* native/team/tree.c with a fan-out of 2: member 0 has children 1 and 2, and member 1 has child 3.
   Regions of changing size each pass a barrier and join. Nobody may be left asleep or get through early. */

#define MEMBERS 4
#define REGIONS 2
#include "bell.inc"

#define TOP_CHILDREN(size) (size > 2 -> 2 : 1)

byte mail_phase[MEMBERS], mail_size[MEMBERS], mail_arrivals[MEMBERS], released_phase[MEMBERS];
byte root_arrivals, inner_arrivals;
byte at_barrier, at_join;

inline start(child) {
    if
    :: child < size ->
        atomic { mail_size[child] = size; mail_arrivals[child] = goal; mail_phase[child] = phase }
        ring(child)
    :: else
    fi
}

inline arrive() {
    if
    :: (id == 1 || id == 3) && size == 4 ->
        atomic { last = inner_arrivals; inner_arrivals++ }
        if :: last -> inner_arrivals = 0 :: else fi
    :: else -> last = 1
    fi;
    if
    :: last -> atomic { root_arrivals++; last = (root_arrivals == goal) }
    :: else
    fi
}

inline barrier() {
    atomic { at_barrier++; goal = goal + TOP_CHILDREN(size) + 1 }
    arrive();
    if
    :: last ->
        ring(0);
#ifndef WITHOUT_RINGING_MEMBER_1
        ring(1);
#endif
        if :: size > 2 -> ring(2) :: else fi
    :: else
    fi;
    if
    :: id < 3 -> wait_until(id, root_arrivals >= goal)
    :: else -> wait_until(id, released_phase[id] == phase + 1)
    fi;
    atomic { assert(at_barrier == size); phase++ }
    if :: id == 1 && size == 4 -> released_phase[3] = phase; ring(3) :: else fi
}

proctype worker(byte id) {
    byte phase, size, goal, job_phase;
    bit last;
    do
    :: wait_until(id, mail_phase[id] != job_phase);
        atomic { job_phase = mail_phase[id]; phase = job_phase; size = mail_size[id]; goal = mail_arrivals[id] }
        if :: id == 1 -> start(3) :: else fi;
        if :: phase > 2 * REGIONS -> break :: else fi;
        barrier();
        atomic { at_join++; goal = goal + TOP_CHILDREN(size) }
        arrive();
        if :: last -> ring(0) :: else fi
    od
}

init {
    byte id = 0, phase, size, goal;
    bit last;
    atomic { run worker(1); run worker(2); run worker(3) }
    do
    :: phase < 2 * REGIONS ->
        select(size : 2 .. MEMBERS);
        atomic { phase++; at_barrier = 0; at_join = 0 }
        start(1);
        start(2);
        barrier();
        goal = goal + TOP_CHILDREN(size);
        wait_until(0, root_arrivals >= goal);
        assert(at_join == size - 1)
    :: else -> break
    od;
    /* The job that ends the workers. */
    atomic { phase++; size = MEMBERS }
    start(1);
    start(2)
}
