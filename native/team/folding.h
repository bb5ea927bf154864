// Folding runs a team's members on fewer threads than it has. docs/runtime.md says why that is safe.
//
// A *phase* lasts from one barrier to the next, and has a *width*. The members below the width *lead*: each runs on its
// own thread, and they form the tree. The others are *guests* of the leader `id % width`, whose thread runs them once
// its own member has arrived. A guest's thread is parked meanwhile, and can always take its member back.
//
// width.h chooses the width, guests.h takes guests through a phase, and parking.h is what their threads do.
#pragma once

#include "fold/crowding.h"
#include "fold/loan.h"
#include "fold/sites.h"

// Any other status is the width of a folded phase.
#define NOT_FOLDED 0u
#define RESCUING (UINT32_MAX - 1) // which keeps the caller in the region
#define RESCUED UINT32_MAX

static inline bool is_a_width(uint32_t status) { return status != NOT_FOLDED && status < RESCUING; }

struct folding {
    // Seldom written. A phase, times 2^24, plus its new width; by the phase's parity, as the caller may be one ahead.
    _Atomic uint64_t changes[2];
    _Atomic uint64_t patience_ns; // with a phase that makes no progress
    _Atomic bool was_refused;     // by a worker whose thread is unlike the caller's
    char callers_state[40];       // the path of that file in /proc

    _Alignas(CACHE_LINE) _Atomic uint32_t status;
    _Atomic uint32_t progress;      // the caller counts phases, and the guests that it has run
    _Atomic uint32_t has_file_open; // so many watchers, who keep the caller in the region too
    struct member *_Atomic watcher; // whose parked thread watches `progress`

    // The caller's own.
    _Alignas(CACHE_LINE) struct crowding crowding;
    struct site *sites, *site; // the second is the present region's, if it may fold
    uint64_t refused_until_ns, last_region_ns;
    uint64_t wanted_since_ns;
    unsigned wanted, wanted_before; // the most threads that any site has asked for since then, and in the time before
    uint64_t stretch_ns, stretch_phase, stretch_tick_ns; // since the width was last chosen
    uint64_t folded_since;                               // a phase of the present region
    bool lacks_cpus; // rather than work, which if it turns out large is rescued however well it moves
    bool has_carried, has_used_workers;
};
