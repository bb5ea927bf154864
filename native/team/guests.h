// How guests begin and end a phase (see folding.h).
#pragma once

#include "team/team.h"

static inline bool is_guest(const struct member *member) { return member->id >= member->width; }

// For a leader, as a region begins, and after a barrier.
void guests_start(struct member *leader, const struct job *job);
void guests_release(struct member *leader);

// Runs those that are lent, and waits until all have arrived. The leader then arrives for them.
void guests_finish(struct member *leader);

// Returns on the guest's own thread, at any time; or on a carrier, once `*awaited` has passed the guest's phase.
void guest_arrive(struct member *guest, const _Atomic uint64_t *awaited);
