#include "gomp/chunks.h"
#include "openmp/static_chunks.h"

static struct span claim_shared(struct member *member) {
    const struct loop *loop = &member->work.loop;
    _Atomic uint64_t *counter = &member->work.current->first_unclaimed;
    struct span span = {atomic_load_explicit(counter, memory_order_relaxed), 0};
    do {
        uint64_t left = loop->count - span.first;
        if (!left) return (struct span){0, 0};
        // libgomp shares out whole steps, and a loop's last step may overshoot its end.
        uint64_t whole_steps = left - (loop->start + loop->count * loop->step != loop->end);
        uint64_t share =
            loop->schedule == SCHEDULE_GUIDED && whole_steps ? (whole_steps - 1) / member->job.size + 1 : 0;
        span.length = smaller(share > loop->chunk ? share : loop->chunk, left);
    } while (!atomic_compare_exchange_weak(counter, &span.first, span.first + span.length));
    return span;
}

bool next_chunk(struct member *member, uint64_t *start, uint64_t *end) {
    struct work_cursor *cursor = &member->work;
    const struct loop *loop = &cursor->loop;
    if (loop->ordered) work_pass_turn(member);
    struct span span = loop->schedule == SCHEDULE_STATIC ? claim_static(member) : claim_shared(member);
    uint64_t first = span.first, length = span.length;
    if (!length) return false;
    if (loop->ordered) {
        cursor->chunk_start = first;
        cursor->chunk_end = first + length;
    }
    // libgomp leaves the overshoot in a static loop that it divides.
    bool overshoots = loop->schedule == SCHEDULE_STATIC && member->job.size > 1;
    *start = loop->start + first * loop->step;
    *end = first + length == loop->count && !overshoots ? loop->end : *start + length * loop->step;
    return true;
}
