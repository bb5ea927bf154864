// Owns each calling thread's teams and their worker threads, which end when the caller does.
#pragma once

#include "team/team.h"

// The calling thread's outermost team that is not in a region.
struct team *pool_free_team(void);

// Gives the team at least `size` members. Failing to create a thread is fatal: a smaller team would skip work.
void pool_grow(struct team *team, unsigned size, const struct front *front);

// Says that the front's runtime would now have `size` threads, as pool_grow does. Workers beyond those stay for the
// next large team, unless threads are scarce. The team must be outside a region.
void pool_hold(struct team *team, unsigned size, const struct front *front);

// Keeps every thread's present workers for pool_give_worker. Later regions get new ones.
void pool_promise_workers(void);

// Hands the calling thread's next worker, in the order of their numbers, to `start` for good, with the thread-local
// state that it has. False if there is none left.
bool pool_give_worker(pthread_t *thread, void *(*start)(void *), void *argument);

// Ends the calling thread's workers now, unless they hold another front's state. It must be outside our regions.
void pool_release(const struct front *front);

// The child has none of the workers, so it starts afresh.
void pool_after_fork(void);
