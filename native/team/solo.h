// The one exception to "member i runs on thread i": the caller runs all members of a tiny region and wakes nobody.
//
// That is safe only where the code's own contract lets any thread run any chunk (see sites.h), and the workers'
// floating-point modes equal the caller's. The workers exist beforehand, and member 1's thread watches the clock: if
// the caller takes long or blocks, every member that has not begun starts on its own thread.
#pragma once

#include "loader/loader.h"

struct team;
struct member;
struct site;

struct solo {
    // The region's serial (the low half of its phase), then the next member to run; 0 when none is left. Whoever swaps
    // in 0 starts the rest.
    _Atomic uint64_t unclaimed;
    _Atomic uint32_t latest_serial;
    _Atomic bool watched; // member 1 is sleeping with a timeout, or will

    // Member 1's own.
    uint32_t watched_serial;
    uint64_t watched_since_ns;

    // The caller's own.
    struct site *sites;
    struct member *stand_in;
    uint64_t last_region_ns;
};

// The record of the region that the team is set up for, if that region may ever run solo.
struct site *solo_site(struct team *team, const struct client *client);

bool solo_is_promising(struct team *team, struct site *site);

// True if the caller ran every member. Otherwise the workers have started, and the caller has to join them.
bool solo_run(struct team *team, struct site *site);

// Learns from member 0's share of a region that ran on the workers.
void solo_note_share(struct team *team, struct site *site, uint64_t started_ns);

// Starts the members that have not begun. For constructs that may wait on them.
void solo_give_up(struct team *team);

// Called by member 1 before each sleep. Returns how long that sleep may last, or 0 for no limit.
uint64_t solo_watch(struct team *team);

void solo_release(struct solo *solo);
