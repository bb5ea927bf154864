#include "team/team.h"

#include <stdlib.h>

static struct loop describe_loop(bool upwards, bool empty, uint64_t start, uint64_t end, uint64_t step) {
    uint64_t distance = upwards ? end - start : start - end, stride = upwards ? step : -step;
    return (struct loop){start, end, step, .count = empty || !stride ? 0 : (distance - 1) / stride + 1};
}

struct loop signed_loop(long start, long end, long step) {
    return describe_loop(step > 0, step > 0 ? start >= end : start <= end, start, end, step);
}

struct loop unsigned_loop(bool upwards, uint64_t start, uint64_t end, uint64_t step) {
    return describe_loop(upwards, upwards ? start >= end : start <= end, start, end, step);
}

struct work *work_create(struct member *member, const struct loop *loop, unsigned team_size) {
    struct work *work = member->work.spare;
    member->work.spare = NULL;
    if (!work) work = atomic_exchange(&member->team->spare_work, NULL);
    if (!work) work = allocate_unaligned(sizeof *work);
    work->loop = *loop;
    if (work->loop.chunk > loop->count) work->loop.chunk = loop->count;
    if (!work->loop.chunk && loop->schedule != SCHEDULE_STATIC) work->loop.chunk = 1;
    atomic_init(&work->next, NULL);
    atomic_init(&work->members_left, team_size);
    atomic_init(&work->first_unclaimed, 0);
    atomic_init(&work->ordered_turn, 0);
    return work;
}

// Out of line, so that plain loops save no registers for it.
__attribute__((noinline, cold)) static void discard(struct work *work) {
    free(work->shared);
    free(work);
}

static void recycle(struct member *member, struct work *work) {
    if (unlikely(atomic_load_explicit(&work->shared, memory_order_relaxed)))
        discard(work);
    else if (member->work.spare)
        free(atomic_exchange(&member->team->spare_work, work));
    else
        member->work.spare = work;
}

void work_enter(struct member *member, struct work *work) {
    struct work_cursor *cursor = &member->work;
    cursor->current = work;
    if (!work) return;
    cursor->loop = work->loop;
    cursor->static_round = cursor->chunk_start = cursor->chunk_end = 0;
    // Each member adds one chunk past the end.
    cursor->claims_by_adding = work->loop.schedule == SCHEDULE_DYNAMIC && !work->loop.ordered &&
                               work->loop.count <= UINT64_MAX / 2 && work->loop.chunk <= UINT32_MAX;
}

void work_end_region(struct member *root) {
    struct work *first = atomic_load_explicit(&root->team->first_work, memory_order_relaxed);
    if (first) root->team->first_work = NULL;
    // Nothing from member 0's position on has been recycled.
    for (struct work *work = root->work.current ? root->work.current : first, *next; work; work = next) {
        next = work->next;
        recycle(root, work);
    }
}

void work_catch_up(struct member *member) {
    struct work *work = member->work.current ? member->work.current : member->team->first_work;
    for (struct work *next; work && (next = work->next); work = next)
        if (atomic_fetch_sub(&work->members_left, 1) == 1) recycle(member, work);
    member->work.current = work;
}

void work_begin(struct member *member, const struct loop *loop) {
    struct work *previous = member->work.current;
    struct work *_Atomic *link = previous ? &previous->next : &member->team->first_work;
    struct work *work = atomic_load_explicit(link, memory_order_acquire);
    if (!work) {
        struct work *offer = work_create(member, loop, member->job.size);
        if (atomic_compare_exchange_strong(link, &work, offer))
            work = offer;
        else
            recycle(member, offer);
    }
    if (previous && atomic_fetch_sub(&previous->members_left, 1) == 1) recycle(member, previous);
    work_enter(member, work);
}

void *work_share(struct member *member, work_maker *create, const void *argument) {
    struct work *work = member->work.current;
    if (work->has_maker || atomic_exchange(&work->has_maker, true)) {
        WAIT_UNTIL(&member->bell, &member->wait_policy, work->shared);
        return work->shared;
    }
    // Sequentially consistent, which stands for the fence before a ring.
    work->shared = create(member, argument);
    for (unsigned id = 0; id < member->job.size; id++) ring(&member->team->members[id]->bell);
    return work->shared;
}

struct order {
    work_maker *create;
    const void *argument;
};

// The construct frees only this pointer to the record.
static void *create_behind_pointer(struct member *member, const void *argument) {
    const struct order *order = argument;
    void **record = allocate_unaligned(sizeof *record);
    *record = order->create(member, order->argument);
    return record;
}

void *work_create_together(struct member *member, work_maker *create, const void *argument) {
    work_begin(member, &(struct loop){.schedule = SCHEDULE_STATIC});
    return *(void **)work_share(member, create_behind_pointer, &(struct order){create, argument});
}

void work_await_turn(struct member *member) {
    struct work_cursor *cursor = &member->work;
    if (!cursor->current || cursor->chunk_start == cursor->chunk_end) return;
    atomic_store_explicit(&cursor->awaited_turn, cursor->chunk_start, memory_order_relaxed);
    WAIT_UNTIL(&member->bell, &member->wait_policy, cursor->current->ordered_turn == cursor->chunk_start);
}

void work_pass_turn(struct member *member) {
    struct work_cursor *cursor = &member->work;
    if (cursor->chunk_start == cursor->chunk_end) return;
    work_await_turn(member);
    cursor->current->ordered_turn = cursor->chunk_start = cursor->chunk_end;
    for (unsigned id = 0; id < member->job.size; id++) {
        struct member *teammate = member->team->members[id];
        if (teammate->work.awaited_turn == cursor->chunk_end) ring(&teammate->bell);
    }
}

bool work_claim_single(struct member *member) {
    uint32_t reached = member->singles++;
    // Reading first lets the losers share the line instead of each taking it.
    return atomic_load_explicit(&member->team->singles, memory_order_relaxed) == reached &&
           atomic_compare_exchange_strong(&member->team->singles, &reached, reached + 1);
}
