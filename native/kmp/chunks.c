#include "kmp/chunks.h"

#define ORDERED_BIT 64
#define SETTING_STEALING 102
#define SCHEDULE_AUTO ((enum schedule)(SCHEDULE_GUIDED + 1))
#define SCHEDULE_GUIDED_SIMD ((enum schedule)(SCHEDULE_GUIDED + 2))

// With the simd modifier, chunks are whole vectors.
static void fit_to_vectors(const struct kmp_runtime *kmp, struct loop *loop, uint64_t length) {
    if (loop->schedule == SCHEDULE_AUTO || !loop->chunk) {
        uint64_t size = kmp_member(kmp)->job.size;
        loop->schedule = SCHEDULE_STATIC;
        loop->chunk = ((loop->count + size - 1) / size + length - 1) & -length;
        return;
    }
    if (loop->schedule == SCHEDULE_GUIDED) loop->schedule = SCHEDULE_GUIDED_SIMD;
    loop->chunk *= length;
}

struct loop kmp_scheduled(const struct kmp_runtime *kmp, struct loop loop, int32_t schedule, int64_t chunk) {
    switch (schedule_kind(schedule)) {
    case KMP_RUNTIME:
    case KMP_RUNTIME_SIMD: {
        int kind, size;
        kmp->get_schedule(&kind, &size);
        kind &= SCHEDULE_KIND_BITS;
        loop.schedule = kind == SETTING_STEALING ? SCHEDULE_DYNAMIC : (enum schedule)smaller(kind, SCHEDULE_AUTO);
        loop.chunk = size > 0 ? size : 0;
        if (schedule_kind(schedule) == KMP_RUNTIME_SIMD) fit_to_vectors(kmp, &loop, chunk > 0 ? chunk : 1);
        break;
    }
    case KMP_STATIC:
    case KMP_STATIC_GREEDY:
    case KMP_STATIC_BALANCED:
        loop.schedule = SCHEDULE_STATIC;
        loop.chunk = 0;
        break;
    default: {
        enum kmp_schedule kind = schedule_kind(schedule);
        // The remaining numbers are forms of guided.
        loop.schedule = kind == KMP_STATIC_CHUNKED || kind == KMP_STATIC_SIMD ? SCHEDULE_STATIC
                        : kind == KMP_DYNAMIC || kind == KMP_STEALING         ? SCHEDULE_DYNAMIC
                        : kind == KMP_AUTO                                    ? SCHEDULE_AUTO
                        : kind == KMP_GUIDED_SIMD                             ? SCHEDULE_GUIDED_SIMD
                                                                              : SCHEDULE_GUIDED;
        loop.chunk = chunk > 0 ? chunk : 1;
    }
    }
    loop.ordered = schedule & ORDERED_BIT;
    return loop;
}

static struct span claim_shared(struct member *member) {
    const struct loop *loop = &member->work.loop;
    _Atomic uint64_t *counter = &member->work.current->first_unclaimed;
    if (member->work.claims_by_adding) {
        uint64_t first = atomic_fetch_add_explicit(counter, loop->chunk, memory_order_relaxed);
        return (struct span){first, first < loop->count ? smaller(loop->chunk, loop->count - first) : 0};
    }
    uint64_t size = member->job.size;
    struct span span = {atomic_load_explicit(counter, memory_order_relaxed), 0};
    do {
        // A guided chunk is half a fair share of what is left, rounded as a double is, until that nears the chunk size.
        uint64_t left = loop->count - span.first;
        bool shrinks = loop->schedule != SCHEDULE_DYNAMIC && left / (2 * size) > loop->chunk;
        span.length = shrinks ? (uint64_t)(left * (0.5 / size)) : smaller(loop->chunk, left);
        if (shrinks && loop->schedule == SCHEDULE_GUIDED_SIMD)
            span.length = (span.length + loop->chunk - 1) / loop->chunk * loop->chunk;
    } while (span.length && !atomic_compare_exchange_weak(counter, &span.first, span.first + span.length));
    return span;
}

static long double power(long double base, uint64_t exponent) {
    long double result = 1;
    for (; exponent; exponent /= 2, base *= base)
        if (exponent % 2) result *= base;
    return result;
}

static uint64_t done_after(const struct loop *loop, long double ratio, uint64_t chunks) {
    long double left = loop->count * power(ratio, chunks);
    return loop->count - (uint64_t)left - ((uint64_t)left != left);
}

// `auto` is guided in closed form: each chunk leaves a fixed ratio of the rest, until the chunks near their least size.
// The counter counts chunks here.
static struct span claim_auto(struct member *member) {
    const struct loop *loop = &member->work.loop;
    long double ratio = 1 - 0.5 / member->job.size;
    long double tail = (2.0L * loop->chunk + 1) * member->job.size / loop->count;
    uint64_t shrinking = 0; // the number of chunks before the tail
    for (uint64_t too_few = 0, enough = 128 * (uint64_t)member->job.size; tail < 1 && too_few + 1 < enough;) {
        uint64_t middle = (too_few + enough) / 2;
        *(power(ratio, middle) > tail ? &too_few : &enough) = middle;
        shrinking = enough;
    }
    for (;;) {
        uint64_t index = member->work.current->first_unclaimed++;
        uint64_t first = done_after(loop, ratio, smaller(index, shrinking));
        if (index >= shrinking) {
            first += (index - shrinking) * loop->chunk;
            return (struct span){first, first < loop->count ? smaller(loop->chunk, loop->count - first) : 0};
        }
        uint64_t length = done_after(loop, ratio, index + 1) - first;
        if (length) return (struct span){first, length};
    }
}

struct span kmp_next_chunk(struct member *member) {
    struct work_cursor *cursor = &member->work;
    // A member still has the turn if an iteration skipped its ordered block.
    if (cursor->loop.ordered) work_pass_turn(member);
    // A team of one gets the whole loop at once, whatever its schedule.
    bool is_static = cursor->loop.schedule == SCHEDULE_STATIC || member->job.size == 1;
    struct span span = is_static                                ? claim_static(member)
                       : cursor->loop.schedule == SCHEDULE_AUTO ? claim_auto(member)
                                                                : claim_shared(member);
    if (cursor->loop.ordered && span.length) {
        cursor->chunk_start = span.first;
        cursor->chunk_end = span.first + span.length;
        cursor->ordered_blocks_left = span.length;
    }
    return span;
}

void kmp_end_ordered(struct member *member) {
    if (--member->work.ordered_blocks_left == 0) work_pass_turn(member);
}

unsigned kmp_next_section(struct member *member) {
    struct span span = claim_shared(member);
    return span.length ? span.first + 1 : 0;
}
