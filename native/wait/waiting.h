// How a thread waits: for a bounded time it spins, or yields if others want its CPU; then it sleeps on its bell.
#pragma once

#include "base/system.h"

// Non-zero while its owner sleeps or is about to. Whoever ends a wait makes the condition true, issues a sequentially
// consistent fence and rings; the owner sets the bell, issues the same fence and checks again. One of the two must see
// the other, so no wake-up is lost. tests/model checks this with spin.
struct bell {
    _Atomic uint32_t asleep;
};

enum wait_kind {
    WAIT_FOR_REGION,   // an idle worker
    WAIT_FOR_TEAMMATE, // inside a region
    WAIT_KINDS,
};

#define SPIN_ADAPTIVELY UINT64_MAX

// What a thread knows of the team that it is in.
struct wait_policy {
    uint64_t spin_ns;     // the user's OMP_WAIT_POLICY or GOMP_SPINCOUNT, or SPIN_ADAPTIVELY
    bool outnumbers_cpus; // so a teammate may need this very CPU
    bool has_rivals;      // other callers' teams are running, and together they outnumber the CPUs
    bool exceeds_quota;   // so spinning spends time that the team lacks
    bool is_patient;      // spins for longer on a CPU that nobody else wants
    bool keeps_apart;     // each member has moved to a CPU of its own, so a yield never helps a teammate
};

struct wait {
    struct bell *bell;
    const struct wait_policy *policy;
    enum wait_kind kind;
    unsigned turns;
    unsigned handovers; // yields that let another thread run
    bool is_apart;      // no teammate has lately been on this CPU; set by a front that knows
    bool done_spinning, announced;
    uint64_t started_ns, next_yield_ns, spin_until_ns;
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

static inline void full_fence(void) { atomic_thread_fence(memory_order_seq_cst); }

static inline void ring(struct bell *bell) {
    if (atomic_load(&bell->asleep) && atomic_exchange(&bell->asleep, 0)) futex_wake(&bell->asleep, 1);
}

// Whether other threads have lately wanted the CPUs that this process's threads were spinning on.
bool machine_is_crowded(uint64_t now_ns);
// Whether the calling thread's latest yields let another thread run.
bool wait_shares_cpu(void);
