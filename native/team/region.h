// Parallel regions, as the calling thread sees them. A front takes a free team and grows it (pool.h), and then:
//
//     region_open;  region_run, or region_start, member 0's share and tree_join;  region_close
#pragma once

#include "team/team.h"

// `plan` has the front's fields filled in, and is otherwise zero, padding included. `loop` is of a combined construct.
void region_open(struct team *team, struct plan *plan, void (*body)(void *), void *data, unsigned size,
                 const struct loop *loop);

// Runs every member to its end, on as many threads as pay (folding.h). `code` is the body as the program passed it.
void region_run(struct team *team, const void *code);

// Before an open region runs, has its first `size` members run another body, which shares no loop. Null does nothing.
void region_rehearse(struct team *team, unsigned size, unsigned width, void (*body)(void *), void *data);

// Starts the workers, and makes the calling thread member 0.
void region_start(struct team *team);

void region_close(struct team *team);

void regions_after_fork(void);

// The calling thread's innermost member in a team of this front, or null.
static inline struct member *member_of_front(const struct front *front) {
    struct member *member = current_member;
    while (member && member->team->plan.front != front) member = member->outer;
    return member;
}
