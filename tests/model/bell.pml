/* The bell of native/wait/waiting.h on a processor with store buffers, where a store can be overtaken by a later
   load. A lost wake-up leaves the waiter blocked, which spin reports as an invalid end state. */

#define ROUNDS 3

byte condition;
bit asleep, in_futex;

/* Each thread has one store in flight at most. */
byte buffered_condition;
bit buffered_asleep;

inline flush_waiter() { d_step { if :: buffered_asleep -> asleep = 1; buffered_asleep = 0 :: else fi } }
inline flush_ringer() { d_step { if :: buffered_condition -> condition = buffered_condition; buffered_condition = 0 :: else fi } }

active proctype memory() {
end:
    do
    :: buffered_asleep -> flush_waiter()
    :: buffered_condition -> flush_ringer()
    od
}

active proctype waiter() {
    byte round;
    bit announced;
    for (round : 1 .. ROUNDS) {
        do
        :: condition >= round -> break
        :: else ->
            if
            :: !announced ->
                buffered_asleep = 1;
#ifndef WITHOUT_WAITERS_FENCE
                flush_waiter();
#endif
                announced = 1
            :: else ->
                flush_waiter(); /* the kernel orders its own check */
                atomic { in_futex = asleep }
                !in_futex;
                announced = 0
            fi
        od;
        flush_waiter();
        asleep = 0;
        announced = 0
    }
}

active proctype ringer() {
    byte round;
    bit was_asleep;
    for (round : 1 .. ROUNDS) {
        buffered_condition = round;
#ifndef WITHOUT_RINGERS_FENCE
        flush_ringer();
#endif
        if
        :: asleep ->
            flush_ringer();
            atomic { was_asleep = asleep; asleep = 0 }
            if :: was_asleep -> in_futex = 0 :: else fi
        :: else
        fi
    }
}
