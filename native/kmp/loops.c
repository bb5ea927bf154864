// The entry points of loops and ordered inside a region, and the rules for gcc's.
#include "kmp/chunks.h"
#include "kmp/serve.h"

// The __kmpc_ functions take both bounds as inclusive.
#define INCLUSIVE_LOOP(lower, upper, stride)                                                                           \
    ((struct loop){.start = (lower),                                                                                   \
                   .end = (uint64_t)(upper) + ((stride) > 0 ? 1 : -1),                                                 \
                   .step = (int64_t)(stride),                                                                          \
                   .count = (stride) > 0 ? ((upper) < (lower) ? 0 : ((uint64_t)(upper) - (lower)) / (stride) + 1)      \
                            : (lower) < (upper) || !(stride)                                                           \
                                ? 0                                                                                    \
                                : ((uint64_t)(lower) - (upper)) / -(uint64_t)(stride) + 1})

static uint64_t value_at(const struct loop *loop, uint64_t iteration) { return loop->start + iteration * loop->step; }

static int direction(const struct loop *loop) { return (int64_t)loop->step > 0 ? 1 : -1; }

// The last block of a static loop ends at the loop's own bound, which may lie between two steps.
static uint64_t upper_bound(const struct member *member, struct span span) {
    const struct loop *loop = &member->work.loop;
    bool is_block = member->job.size == 1 || (loop->schedule == SCHEDULE_STATIC && !loop->chunk);
    uint64_t end = span.first + span.length;
    return is_block && end == loop->count ? loop->end - direction(loop) : value_at(loop, end - 1);
}

// A static loop's first chunk, and the distance to the next. The compiler's code takes it from there.
struct static_share {
    struct span span;
    uint64_t stride;
    bool has_last;
};

static struct static_share share_out(const struct member *member, const struct loop *loop, int32_t schedule,
                                     int64_t wanted_chunk) {
    uint64_t size = member->job.size, id = member->id, count = loop->count;
    uint64_t chunk = wanted_chunk < 1 ? 1 : wanted_chunk;
    enum kmp_schedule kind = size == 1 ? KMP_STATIC : schedule_kind(schedule);
    if (kind != KMP_STATIC_CHUNKED && kind != KMP_STATIC_SIMD) {
        struct span block = static_block(count, size, id);
        return (struct static_share){block, count * loop->step, block.length && block.first + block.length == count};
    }
    // With the simd modifier, a block is rounded up to the vector's length.
    chunk = kind == KMP_STATIC_SIMD ? ((count - 1) / size + chunk) & -chunk : smaller(chunk, count);
    uint64_t chunks = (count - 1) / chunk + 1;
    uint64_t length = id >= chunks ? 0 : kind == KMP_STATIC_SIMD ? smaller(chunk, count - id * chunk) : chunk;
    return (struct static_share){
        {id * chunk, length}, chunk * smaller(chunks, size) * loop->step, id == (chunks - 1) % size};
}

#define LOOPS_OVER(suffix, type, signed_type)                                                                          \
    KMP_ENTRY(__kmpc_for_static_init_##suffix, void, SITE, int32_t schedule, int32_t *has_last, type *lower,           \
              type *upper, signed_type *stride, signed_type step, signed_type chunk) {                                 \
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        struct member *member = kmp_member(kmp);                                                                       \
        if (!member) {                                                                                                 \
            KMP_THEIRS(__kmpc_for_static_init_##suffix)                                                                \
            (location, thread, schedule, has_last, lower, upper, stride, step, chunk);                                 \
            return;                                                                                                    \
        }                                                                                                              \
        struct loop loop = INCLUSIVE_LOOP(*lower, *upper, step);                                                       \
        struct static_share share = {.stride = step};                                                                  \
        if (loop.count) share = share_out(member, &loop, schedule, chunk);                                             \
        if (has_last) *has_last = share.has_last;                                                                      \
        *stride = share.stride;                                                                                        \
        if (!loop.count || member->job.size == 1) return;                                                              \
        *lower = share.span.length ? value_at(&loop, share.span.first) : (uint64_t)*upper + direction(&loop);          \
        if (share.span.length) *upper = value_at(&loop, share.span.first + share.span.length - 1);                     \
    }                                                                                                                  \
    IN_TEAM(__kmpc_dispatch_init_##suffix, void,                                                                       \
            (SITE, int32_t schedule, type lower, type upper, signed_type step, signed_type chunk),                     \
            (location, thread, schedule, lower, upper, step, chunk),                                                   \
            begin(member, kmp_scheduled(kmp, INCLUSIVE_LOOP(lower, upper, step), schedule, chunk)))                    \
    KMP_ENTRY(__kmpc_dispatch_next_##suffix, int32_t, SITE, int32_t *is_last, type *lower, type *upper,                \
              signed_type *step) {                                                                                     \
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        struct member *member = kmp_member(kmp);                                                                       \
        if (!member) return KMP_THEIRS(__kmpc_dispatch_next_##suffix)(location, thread, is_last, lower, upper, step);  \
        const struct loop *loop = &member->work.loop;                                                                  \
        struct span span = kmp_next_chunk(member);                                                                     \
        if (!span.length) return 0;                                                                                    \
        *lower = value_at(loop, span.first);                                                                           \
        *upper = upper_bound(member, span);                                                                            \
        if (step) *step = loop->step;                                                                                  \
        if (is_last) *is_last = span.first + span.length == loop->count;                                               \
        return 1;                                                                                                      \
    }                                                                                                                  \
    AT_SITE(__kmpc_dispatch_fini_##suffix, void, 0)

static void begin(struct member *member, struct loop loop) { work_begin(member, &loop); }

// clang-format off
LOOPS_OVER(4, int32_t, int32_t)
LOOPS_OVER(4u, uint32_t, int32_t)
LOOPS_OVER(8, int64_t, int64_t)
LOOPS_OVER(8u, uint64_t, int64_t)
AT_SITE(__kmpc_for_static_fini, void, 0)
AT_SITE(__kmpc_dispatch_deinit, void, 0)
AT_SITE(__kmpc_ordered, void, work_await_turn(member))
AT_SITE(__kmpc_end_ordered, void, kmp_end_ordered(member))
// clang-format on

static bool next_range(struct member *member, void *first, void *end) {
    const struct loop *loop = &member->work.loop;
    struct span span = kmp_next_chunk(member);
    if (!span.length) return false;
    *(uint64_t *)first = value_at(loop, span.first);
    *(uint64_t *)end = upper_bound(member, span) + direction(loop);
    return true;
}

static unsigned next_section(struct member *member) { return kmp_next_section(member); }

static void end_ordered(struct member *member) { kmp_end_ordered(member); }

#define SERVE_LOOP_START SERVE
#define SERVE_LOOP_END SERVE
#define SERVE_BY_JUMP(name, version, parameters, choice)                                                               \
    KMP_ENTRY(name, void, SPREAD parameters);                                                                          \
    CHOOSER(choose_kmp_##name) {                                                                                       \
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        struct member *member = kmp_member(kmp);                                                                       \
        return member ? choice : (void *)KMP_THEIRS(name);                                                             \
    }                                                                                                                  \
    __asm__(HIDDEN_IN_ASSEMBLY("ours_" #name, JUMP_AS_CHOSEN("choose_kmp_" #name, "choose_kmp_" #name)));

#include "gcc/entries/loops.h"
