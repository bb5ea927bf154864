// Lets so many threads in at a time. The others sleep, and go in the order of their arrival, so none starves.
#pragma once

#include "base/system.h"

// Both counters wrap.
struct turnstile {
    _Alignas(CACHE_LINE) _Atomic uint32_t next_ticket;
    _Atomic uint32_t admitted; // the tickets below this may go
};

// While no other thread uses it.
static inline void turnstile_open(struct turnstile *turnstile, int places) {
    turnstile->next_ticket = 0;
    turnstile->admitted = places;
}

// Negative while threads wait.
static inline int turnstile_free_places(const struct turnstile *turnstile) {
    return (int32_t)(turnstile->admitted - turnstile->next_ticket);
}

static inline void turnstile_remove_place(struct turnstile *turnstile) { turnstile->admitted--; }

void turnstile_enter(struct turnstile *turnstile);
void turnstile_leave(struct turnstile *turnstile);
