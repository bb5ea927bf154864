#include "fold/sites.h"

#include <stdlib.h>

enum {
    SLOTS = 1024,
    PROBES = 4,
    RUNS_IN_A_MEAN = 128,
    FOLDS_TO_FORGET_A_RESCUE = 512,
    PHASES_TO_EARN_PATIENCE = 64,
    MOST_PATIENCE = 3,

    GUEST_NS = 100,         // to switch to a member and back
    CARRYING_NS = 200,      // to hold signals and let them go
    THREAD_NS = 150,        // to start and join each spinning thread
    CACHE_MISSES_NS = 1500, // of work that leaves the caller's CPU; less for less work than that
    LONGEST_PAUSE_NS = 1000 * 1000,
    PAUSE_PER_NS_LOST = 16, // this part of the time between regions may go, if threads then need not spin or wake
};

#define SHORTEST_SPELL_NS (64 * (uint64_t)1000000)
#define LONGEST_SPELL_NS (256 * SHORTEST_SPELL_NS)

struct site *site_of(struct site **table, const void *code, const void *frame) {
    if (unlikely(!*table)) *table = allocate_unaligned((SLOTS + PROBES) * sizeof **table);
    uint64_t key = ((uintptr_t)code * 0x9e3779b97f4a7c15u + (uintptr_t)frame) * 0x9e3779b97f4a7c15u | 1;
    struct site *first = *table + (key >> 32) % SLOTS, *site = first;
    for (; site < first + PROBES && site->key; site++)
        if (likely(site->key == key)) return site;
    if (site == first + PROBES) site = first + monotonic_ns() / 64 % PROBES;
    *site = (struct site){.key = key};
    return site;
}

// The first run is often slow for its own reasons, and counts only until there is a second.
void site_note_work(struct site *site, uint64_t work_ns) {
    int64_t change_ns = (int64_t)smaller(work_ns, UINT32_MAX) - site->work_ns;
    if (likely(site->runs > RUNS_IN_A_MEAN))
        site->work_ns += change_ns / RUNS_IN_A_MEAN;
    else
        site->work_ns += change_ns / (int64_t)larger(site->runs++, 1);
}

// Among many short phases, one member may have a long one, as where it takes every chunk of a language model's last
// layer. So such a site is first given more time, and only if that does not help is it taken to wait in its own way.
void site_note_rescue(struct site *site, uint64_t now_ns, uint64_t folded_phases) {
    if (folded_phases >= PHASES_TO_EARN_PATIENCE && !site->has_spent_patience) {
        if (++site->patience <= MOST_PATIENCE) return;
        site->patience = 0;
        site->has_spent_patience = true;
    }
    site->spell_ns = smaller(larger(4 * site->spell_ns, SHORTEST_SPELL_NS), LONGEST_SPELL_NS);
    site->unfolded_until_ns = now_ns + site->spell_ns;
}

void site_note_folded(struct site *site) { site->spell_ns -= site->spell_ns / FOLDS_TO_FORGET_A_RESCUE; }

static uint64_t time_on(unsigned threads, uint64_t share_ns, unsigned members) {
    uint64_t turns = (members + threads - 1) / threads;
    uint64_t carrying_ns = turns > 1 ? CARRYING_NS + carrying_surcharge_ns() : 0;
    return turns * share_ns + (turns - 1) * GUEST_NS + carrying_ns + (threads - 1) * THREAD_NS;
}

unsigned threads_that_pay(uint64_t work_ns, uint64_t pause_ns, unsigned members, unsigned cpus) {
    if (cpus == 1) return 1;
    uint64_t share_ns = (uint32_t)smaller(work_ns, UINT32_MAX) / members;
    unsigned best = fewest_threads_like(cpus, members);
    uint64_t least_ns = time_on(best, share_ns, members);
    while (best > 2) {
        unsigned fewer = fewest_threads_like((best + 1) / 2, members);
        uint64_t time_ns = time_on(fewer, share_ns, members);
        if (time_ns > least_ns) break;
        best = fewer;
        least_ns = time_ns;
    }
    least_ns += smaller(share_ns, CACHE_MISSES_NS) + smaller(pause_ns, LONGEST_PAUSE_NS) / PAUSE_PER_NS_LOST;
    return time_on(1, share_ns, members) <= least_ns ? 1 : best;
}
