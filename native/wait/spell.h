// A time for which some evidence counts. It is short at first, and doubles while the evidence keeps coming back.
#pragma once

#include "base/system.h"

#define FIRST_SPELL_NS (8 * (uint64_t)1000000)
#define LAST_SPELL_NS (32 * FIRST_SPELL_NS)

// Threads may share one. It is only a hint, so lost updates do no harm.
struct spell {
    _Atomic uint64_t until_ns, length_ns;
};

static inline bool spell_holds(const struct spell *spell, uint64_t now_ns) { return now_ns < PEEK(spell->until_ns); }

// For evidence that was gathered from `since_ns` on. What several threads saw of one event counts once.
static inline void spell_renew(struct spell *spell, uint64_t since_ns, uint64_t now_ns) {
    uint64_t until_ns = PEEK(spell->until_ns), length_ns = PEEK(spell->length_ns);
    if (since_ns + length_ns < until_ns) return;
    length_ns = since_ns < until_ns + length_ns ? smaller(2 * length_ns, LAST_SPELL_NS) : FIRST_SPELL_NS;
    HINT(spell->length_ns, length_ns);
    HINT(spell->until_ns, now_ns + length_ns);
}
