// How a sleeping thread is woken, and what that has been seen to cost on this machine.
#pragma once

#include "base/system.h"

// Nobody wakes more than so many threads. Those then wake the next.
#define FAN_OUT 8

// `asleep` is non-zero while the owner sleeps or is about to. Whoever ends a wait makes the condition true, issues a
// sequentially consistent fence and rings; the owner sets the bell, issues the same fence and checks again. One of the
// two must see the other, so no wake-up is lost. tests/model checks this with spin.
struct bell {
    _Atomic uint32_t asleep;
    _Atomic uint32_t rung_ns; // the clock's low bits
};

static inline void full_fence(void) { atomic_thread_fence(memory_order_seq_cst); }

void wake_sleepers(struct bell *bell, int most);

static inline void ring(struct bell *bell) {
    if (atomic_load(&bell->asleep)) wake_sleepers(bell, 1);
}

// Sleeps until the bell rings, if it is set. May return early. A timeout of 0 means none.
void sleep_on(struct bell *bell, uint64_t timeout_ns);

// How long it takes until all of a sleeping team run again, on CPUs that nobody else wants.
uint64_t time_to_wake(unsigned threads);
