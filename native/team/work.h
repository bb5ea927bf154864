// Work sharing: loops of every schedule, ordered, sections and single. Where chunks are cut changes the rounding
// of sums, so each front claims its own from the counter here.
#pragma once

#include "base/system.h"

struct lane;
struct member;

// The values of omp_sched_t.
enum schedule { SCHEDULE_RUNTIME, SCHEDULE_STATIC, SCHEDULE_DYNAMIC, SCHEDULE_GUIDED };
#define SCHEDULE_KIND_BITS 0x7fffffff // the rest is the monotonic modifier, which all our schedules honour

// Signed and unsigned loops alike: values wrap, and chunks are counted in iterations.
struct loop {
    uint64_t start, end, step;
    uint64_t count;
    uint64_t chunk; // 0 for one block each, under the static schedule
    enum schedule schedule;
    bool ordered;
};

struct loop signed_loop(long start, long end, long step);
struct loop unsigned_loop(bool upwards, uint64_t start, uint64_t end, uint64_t step);

// One construct. They form a chain, since with nowait a member may be any number of them ahead of another.
struct work {
    struct loop loop;
    struct work *_Atomic next;
    void *_Atomic shared;          // the front's: null at first, set by work_share, and freed with the construct
    _Atomic unsigned members_left; // that have not moved on to `next`
    _Atomic bool has_maker;        // for `shared`
    char before[CACHE_LINE];       // the padding keeps the counters on a line of their own
    _Atomic uint64_t first_unclaimed;
    _Atomic uint64_t ordered_turn; // the first iteration of the chunk whose turn it is
    char after[CACHE_LINE];
};

struct work_cursor {
    struct work *current, *spare;
    struct loop loop;
    bool claims_by_adding; // false where the counter could overflow
    uint64_t static_round;
    uint64_t chunk_start, chunk_end;   // of an ordered loop
    _Atomic uint64_t awaited_turn;     // read by teammates
    struct lane *_Atomic awaited_lane; // likewise, in a doacross loop
    void *nest;                        // the front's record of such a loop
    uint64_t ordered_blocks_left;      // in the chunk, for a front that counts them
};

struct work *work_create(struct member *member, const struct loop *loop, unsigned team_size);
void work_enter(struct member *member, struct work *work);
void work_end_region(struct member *root);

// Passes the constructs that a member skipped by leaving a cancelled region, once no teammate can begin another.
void work_catch_up(struct member *member);

// Moves to the team's next construct, which the first member to get there describes.
void work_begin(struct member *member, const struct loop *loop);

typedef void *work_maker(struct member *member, const void *argument);

// The current construct's `shared`. It may be large, so only the first member calls `create`, and the others wait.
void *work_share(struct member *member, work_maker *create, const void *argument);

// A construct that only makes a record for the team, in the same way. Freeing the record is up to the members.
void *work_create_together(struct member *member, work_maker *create, const void *argument);

// For an ordered loop, whose chunk the front has noted in the cursor.
void work_await_turn(struct member *member);
void work_pass_turn(struct member *member);

// The next chunk where `claims_by_adding` is set. Inline, since a dynamic loop may call it for every iteration.
static inline bool work_next_by_adding(const struct work_cursor *cursor, uint64_t *start, uint64_t *end) {
    const struct loop loop = cursor->loop;
    uint64_t first = atomic_fetch_add_explicit(&cursor->current->first_unclaimed, loop.chunk, memory_order_relaxed);
    if (unlikely(first >= loop.count)) return false;
    uint64_t value = *start = loop.start + first * loop.step;
    *end = first + loop.chunk >= loop.count ? loop.end : value + loop.chunk * loop.step;
    return true;
}

// True for the first member to reach this single construct.
bool work_claim_single(struct member *member);
