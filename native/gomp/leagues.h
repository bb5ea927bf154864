// `teams` on the host. libgomp runs a league's teams one after another on the calling thread, and tells only that
// thread where it is. Our members learn it from here.
#pragma once

#include "gomp/dispatch.h"

struct league {
    const struct front *front;
    int team_number, team_count, thread_limit;
};

// Set once a target construct has run, in which gcc's code starts a league without calling us.
extern _Atomic bool leagues_may_be_unseen;

// Runs `body`, whose regions are then in the league that the runtime has for the calling thread.
void run_in_present_league(const struct target *target, void (*body)(void *), void *data);

// The league that the member's region is in, or null.
static inline const struct league *league_of(const struct member *member) {
    const struct front *front = member->team->plan.front;
    for (; member; member = member->team->plan.enclosing) {
        const struct league *league = member->team->league;
        if (league && league->front == front) return league;
    }
    return NULL;
}
