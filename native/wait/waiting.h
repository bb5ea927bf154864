// How a thread of any pool waits: it spins for a time that fits what waking costs, hands its CPU only to a teammate
// that shares it, and then sleeps on its bell. docs/runtime.md gives the reasons.
#pragma once

#include "base/capacity.h"
#include "wait/bell.h"

enum wait_kind {
    WAIT_FOR_REGION,   // an idle worker
    WAIT_FOR_TEAMMATE, // inside a region
    WAIT_KINDS,
};

#define SPIN_ADAPTIVELY UINT64_MAX
#define SPIN_FOREVER_NS (UINT64_MAX / 4)

// What a thread knows of the team that it is in. Outside one, all but the first are zero.
struct wait_policy {
    uint64_t spin_ns; // the user's choice, or SPIN_ADAPTIVELY
    unsigned threads; // that run at once
    struct capacity capacity;
    bool is_foreign;  // a library's own pool, which wakes its threads late and by means that we cannot time
    bool keeps_apart; // each member has moved to a CPU of its own, and polls there
};

static inline bool outnumbers_cpus(const struct wait_policy *policy) {
    return policy->threads > policy->capacity.mask_cpus;
}

static inline bool exceeds_quota(const struct wait_policy *policy) {
    return policy->capacity.quota && policy->threads > policy->capacity.quota;
}

struct wait {
    struct bell *bell;
    const struct wait_policy *policy;
    enum wait_kind kind;
    unsigned turns;
    unsigned handovers, idle_yields; // yields in which another of our threads ran, and the others
    bool is_contended, has_company;
    bool done_spinning, announced;
    uint64_t started_ns, next_yield_ns;
    uint64_t looked_ns; // at the clock. Whoever does other work in the middle of a wait clears it.
};

// Pauses briefly. False once the caller should sleep instead.
bool wait_spin(struct wait *wait);
// The part of wait_spin that looks at the clock, for a caller that makes wait_quick_turns pauses between two looks.
bool wait_look(struct wait *wait);
unsigned wait_quick_turns(const struct wait *wait);
// Spins, announces sleep or sleeps. The caller checks its condition between steps.
void wait_step(struct wait *wait);
void wait_finish(struct wait *wait);

#define WAIT_UNTIL(own_bell, team_policy, condition)                                                                   \
    do {                                                                                                               \
        if (condition) break;                                                                                          \
        struct wait wait_ = {.bell = (own_bell), .policy = (team_policy), .kind = WAIT_FOR_TEAMMATE};                  \
        do wait_step(&wait_);                                                                                          \
        while (!(condition));                                                                                          \
        wait_finish(&wait_);                                                                                           \
    } while (0)
