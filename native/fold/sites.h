// What each place that starts regions has shown, and how many threads pay there. History only ever tunes speed.
#pragma once

#include "base/system.h"

struct site {
    uint64_t key;
    uint64_t unfolded_until_ns;
    uint64_t spell_ns; // that its next rescue adds to
    uint32_t work_ns;  // of all members, between two barriers: a mean of the latest runs
    uint16_t runs;     // counted up to the length of that mean
    uint8_t patience;  // so many doublings of the time until a rescue, where CPUs are lacking
    bool has_spent_patience;
};

// One function may serve many purposes, so the depth of the caller's stack is part of a site. `table` is null at first,
// and is released with free.
struct site *site_of(struct site **table, const void *code, const void *frame);

void site_note_work(struct site *site, uint64_t work_ns);
// After so many phases of one region that needed none.
void site_note_rescue(struct site *site, uint64_t now_ns, uint64_t folded_phases);
void site_note_folded(struct site *site);

// The quickest number of threads for so much work, if there are `cpus`. `pause_ns` is the time before it in which
// they would be idle.
unsigned threads_that_pay(uint64_t work_ns, uint64_t pause_ns, unsigned members, unsigned cpus);

// The fewest threads that need no more turns than `threads` do.
static inline unsigned fewest_threads_like(unsigned threads, unsigned members) {
    if (threads >= members) return members;
    unsigned turns = (members + threads - 1) / threads;
    return (members + turns - 1) / turns;
}

// A carrier makes two system calls in each phase.
static inline uint64_t carrying_surcharge_ns(void) { return 2 * system_call_surcharge_ns(); }
