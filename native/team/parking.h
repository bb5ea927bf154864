// What a guest's own thread does while its member is lent (see folding.h).
//
// It sleeps, and looks for signals now and then. One parked thread of each team also watches the clock. When a phase
// makes no progress, as when members wait for each other in ways of their own, it *rescues* the region: every member
// goes to its own thread.
#pragma once

#include "team/team.h"

// Lends the member, and has its thread call `then`. Returns when the member is resumed, here or on a carrier. False at
// once if it cannot be lent.
bool park(struct member *member, void (*then)(struct member *));

// Ends a leader's rest.
void take_back_from_stand_in(struct member *leader);

// For the caller, before it does its own part of a folded phase.
void folding_watch(struct team *team, unsigned width);
// For the caller, after the last folded phase. True if there was a rescue.
bool folding_end(struct team *team);

// Any thread of the team may call this, at any time.
void folding_rescue(struct team *team);
