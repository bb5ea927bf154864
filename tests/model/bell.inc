/* The bell under sequential consistency, which bell.pml justifies. */

bit asleep[MEMBERS], in_futex[MEMBERS];

inline ring(member) {
    if
    :: atomic { asleep[member] -> asleep[member] = 0 }; in_futex[member] = 0
    :: else
    fi
}

inline wait_until(member, condition) {
    do
    :: condition -> break
    :: else ->
        asleep[member] = 1;
        if
        :: condition -> break
        :: else -> atomic { in_futex[member] = asleep[member] }; !in_futex[member]
        fi
    od;
    asleep[member] = 0
}
