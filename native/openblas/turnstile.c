#include "openblas/turnstile.h"

#include <limits.h>

// Shared by all turnstiles. A ticket's holder sleeps on one, so that a free place does not wake everybody.
static _Atomic uint32_t bells[256];

static _Atomic uint32_t *bell_of(uint32_t ticket) { return &bells[ticket % COUNT_OF(bells)]; }

static bool comes_before(uint32_t ticket, uint32_t other) { return (int32_t)(other - ticket) > 0; }

void turnstile_enter(struct turnstile *turnstile) {
    uint32_t ticket = turnstile->next_ticket++;
    for (uint32_t rings; rings = *bell_of(ticket), !comes_before(ticket, turnstile->admitted);)
        futex_wait(bell_of(ticket), rings, 0);
}

void turnstile_leave(struct turnstile *turnstile) {
    uint32_t ticket = turnstile->admitted++;
    if (likely(!comes_before(ticket, turnstile->next_ticket))) return;
    ++*bell_of(ticket);
    futex_wake(bell_of(ticket), INT_MAX);
}
