#include "gomp/chunks.h"
#include "team/team.h"

// These give the chunk's first iteration and return its length, or 0 when the member has no more.
static uint64_t claim_static(struct member *member, uint64_t *first) {
    const struct loop *loop = &member->work.loop;
    uint64_t round = member->work.static_round++, size = member->job.size, id = member->id;
    if (!loop->chunk || size == 1) {
        uint64_t block = loop->count / size, longer_blocks = loop->count % size;
        *first = block * id + smaller(id, longer_blocks);
        return round ? 0 : block + (id < longer_blocks);
    }
    if (__builtin_mul_overflow(round * size + id, loop->chunk, first) || *first >= loop->count) return 0;
    return smaller(loop->chunk, loop->count - *first);
}

static uint64_t claim_shared(struct member *member, uint64_t *first) {
    const struct loop *loop = &member->work.loop;
    _Atomic uint64_t *counter = &member->work.current->first_unclaimed;
    uint64_t length;
    *first = atomic_load_explicit(counter, memory_order_relaxed);
    do {
        uint64_t left = loop->count - *first;
        if (!left) return 0;
        // libgomp shares out whole steps, and a loop's last step may overshoot its end.
        uint64_t whole_steps = left - (loop->start + loop->count * loop->step != loop->end);
        uint64_t share =
            loop->schedule == SCHEDULE_GUIDED && whole_steps ? (whole_steps - 1) / member->job.size + 1 : 0;
        length = smaller(share > loop->chunk ? share : loop->chunk, left);
    } while (!atomic_compare_exchange_weak(counter, first, *first + length));
    return length;
}

bool next_chunk(struct member *member, uint64_t *start, uint64_t *end) {
    struct work_cursor *cursor = &member->work;
    const struct loop *loop = &cursor->loop;
    if (cursor->claims_by_adding) return work_next_by_adding(cursor, start, end);
    // A member keeps the turn until it asks for its next chunk.
    if (loop->ordered) work_pass_turn(member);
    uint64_t first, length = (loop->schedule == SCHEDULE_STATIC ? claim_static : claim_shared)(member, &first);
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
