#include "team/doacross.h"
#include "team/team.h"

// Follows a sequentially consistent write, which stands for the fence before a ring.
static void wake_waiters(struct member *member, struct lane *lane) {
    if (!lane->waiters) return;
    for (unsigned id = 0; id < member->job.size; id++) {
        struct member *teammate = member->team->members[id];
        // The bell comes first, since a teammate that is awake keeps writing to the line of its cursor.
        if (teammate->bell.asleep && teammate->work.awaited_lane == lane) ring(&teammate->bell);
    }
}

#define WAIT_IN_LANE(member, lane, condition)                                                                          \
    do {                                                                                                               \
        if (condition) break;                                                                                          \
        (member)->work.awaited_lane = (lane);                                                                          \
        (lane)->waiters++;                                                                                             \
        WAIT_UNTIL(&(member)->bell, &(member)->wait_policy, condition);                                                \
        (lane)->waiters--;                                                                                             \
    } while (0)

void doacross_post(struct member *member, struct lane *lane, uint64_t iteration) {
    lane->first_unposted = iteration + 1;
    wake_waiters(member, lane);
}

void doacross_await(struct member *member, struct lane *lane, uint64_t iteration) {
    WAIT_IN_LANE(member, lane, lane->first_unposted > iteration);
}

void doacross_post_bit(struct member *member, struct lane *lane, _Atomic uint64_t *posted, uint64_t iteration) {
    posted[iteration / 64] |= (uint64_t)1 << iteration % 64;
    wake_waiters(member, lane);
}

void doacross_await_bit(struct member *member, struct lane *lane, _Atomic uint64_t *posted, uint64_t iteration) {
    WAIT_IN_LANE(member, lane, posted[iteration / 64] >> iteration % 64 & 1);
}
