#include "team/doacross.h"
#include "team/team.h"

void doacross_post(struct member *member, struct lane *lane, uint64_t iteration) {
    // Sequentially consistent, which stands for the fence before a ring.
    lane->first_unposted = iteration + 1;
    if (!lane->waiters) return;
    for (unsigned id = 0; id < member->job.size; id++) {
        struct member *teammate = member->team->members[id];
        // The bell comes first, since a teammate that is awake keeps writing to the line of its cursor.
        if (teammate->bell.asleep && teammate->work.awaited_lane == lane) ring(&teammate->bell);
    }
}

void doacross_await(struct member *member, struct lane *lane, uint64_t iteration) {
    if (lane->first_unposted > iteration) return;
    member->work.awaited_lane = lane;
    lane->waiters++;
    WAIT_UNTIL(&member->bell, &member->wait_policy, lane->first_unposted > iteration);
    lane->waiters--;
}
