// The entry points of loops, ordered and sections inside a region, under both interfaces.
#include "gcc/shared_state.h"
#include "kmp/chunks.h"
#include "kmp/runtime.h"
#include "team/tree.h"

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
        struct span block = kmp_block(count, size, id);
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

static struct member *begin(struct member *member, struct loop loop) {
    work_begin(member, &loop);
    return member;
}

// The GOMP_ functions end a chunk one beyond its last value.
static bool next_range(struct member *member, void *first, void *end) {
    const struct loop *loop = &member->work.loop;
    struct span span = kmp_next_chunk(member);
    if (!span.length) return false;
    *(uint64_t *)first = value_at(loop, span.first);
    *(uint64_t *)end = upper_bound(member, span) + direction(loop);
    return true;
}

#define GNU_PAIR(name, type, parameters, arguments, loop)                                                              \
    IN_TEAM(name##_start, int, (UNWRAP parameters, type * first, type * last), (UNWRAP arguments, first, last),        \
            next_range(begin(member, loop), first, last))                                                              \
    IN_TEAM(name##_next, int, (type * first, type * last), (first, last), next_range(member, first, last))

#define SIGNED_BOUNDS long start, long end, long step
#define UNSIGNED_BOUNDS bool upwards, uint64_t start, uint64_t end, uint64_t step

#define GNU_LOOPS(kind, schedule)                                                                                      \
    GNU_PAIR(GOMP_loop_##kind, long, (SIGNED_BOUNDS, long chunk), (start, end, step, chunk),                           \
             kmp_scheduled(kmp, signed_loop(start, end, step), schedule, chunk))                                       \
    GNU_PAIR(GOMP_loop_ull_##kind, uint64_t, (UNSIGNED_BOUNDS, uint64_t chunk), (upwards, start, end, step, chunk),    \
             kmp_scheduled(kmp, unsigned_loop(upwards, start, end, step), schedule, chunk))

#define GNU_RUNTIME_LOOPS(kind, schedule)                                                                              \
    GNU_PAIR(GOMP_loop_##kind, long, (SIGNED_BOUNDS), (start, end, step),                                              \
             kmp_scheduled(kmp, signed_loop(start, end, step), schedule, 0))                                           \
    GNU_PAIR(GOMP_loop_ull_##kind, uint64_t, (UNSIGNED_BOUNDS), (upwards, start, end, step),                           \
             kmp_scheduled(kmp, unsigned_loop(upwards, start, end, step), schedule, 0))

// With no `first`, gcc's code cuts a static loop itself.
static bool begin_sharing(struct member *member, struct loop loop, struct needs needs, void *first, void *last) {
    shared_state_begin(member, loop, needs);
    return !first || next_range(member, first, last);
}

static enum kmp_schedule schedule_of(long argument) {
    static const enum kmp_schedule kinds[] = {KMP_RUNTIME, KMP_STATIC, KMP_DYNAMIC, KMP_GUIDED};
    return kinds[schedule_in(argument)];
}

// `wanted` is the initialiser of `needs`, in parentheses.
#define SHARING_START(name, parameters, arguments, bounds, schedule, chunk, wanted)                                    \
    IN_TEAM(name, bool, parameters, arguments,                                                                         \
            begin_sharing(member, kmp_scheduled(kmp, bounds, schedule, chunk), (struct needs){UNWRAP wanted}, first,   \
                          last))

#define SHARING_LOOPS(suffix, order)                                                                                   \
    SHARING_START(GOMP_loop_##suffix, (SIGNED_BOUNDS, long kind, long chunk, long *first, long *last, EXTRAS),         \
                  (start, end, step, kind, chunk, first, last, reductions, memory), signed_loop(start, end, step),     \
                  order + schedule_of(kind), chunk, (reductions, memory, 0, NULL))                                     \
    SHARING_START(                                                                                                     \
        GOMP_loop_ull_##suffix, (UNSIGNED_BOUNDS, long kind, uint64_t chunk, uint64_t *first, uint64_t *last, EXTRAS), \
        (upwards, start, end, step, kind, chunk, first, last, reductions, memory),                                     \
        unsigned_loop(upwards, start, end, step), order + schedule_of(kind), chunk, (reductions, memory, 0, NULL))

#define DOACROSS_START(name, type, schedule)                                                                           \
    SHARING_START(name, (NEST(type), type chunk, type * first, type * last), (depth, counts, chunk, first, last),      \
                  OUTERMOST, schedule, chunk, (NEST_NEEDS))

#define GNU_DOACROSS(start, step, type)                                                                                \
    DOACROSS_START(start##_static_start, type, KMP_STATIC)                                                             \
    DOACROSS_START(start##_dynamic_start, type, KMP_DYNAMIC)                                                           \
    DOACROSS_START(start##_guided_start, type, KMP_GUIDED)                                                             \
    SHARING_START(start##_runtime_start, (NEST(type), type * first, type * last), (depth, counts, first, last),        \
                  OUTERMOST, KMP_RUNTIME, 0, (NEST_NEEDS))                                                             \
    SHARING_START(start##_start, (NEST(type), long kind, type chunk, type *first, type *last, EXTRAS),                 \
                  (depth, counts, kind, chunk, first, last, reductions, memory), OUTERMOST, schedule_of(kind), chunk,  \
                  (reductions, memory, NEST_NEEDS))                                                                    \
    IN_TEAM(step##_post, void, (type * indices), (indices), shared_state_post(member, (const uint64_t *)indices))      \
    KMP_ENTRY(step##_wait, void, type outermost, ...);                                                                 \
    CHOOSER(choose_kmp_##step) {                                                                                       \
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        struct member *member = kmp_member(kmp);                                                                       \
        return member ? shared_state_wait_function(member) : (void *)KMP_THEIRS(step##_wait);                          \
    }                                                                                                                  \
    __asm__(HIDDEN_IN_ASSEMBLY("ours_" #step "_wait", JUMP_AS_CHOSEN("choose_kmp_" #step, "choose_kmp_" #step)));

// clang-format off
LOOPS_OVER(4, int32_t, int32_t)
LOOPS_OVER(4u, uint32_t, int32_t)
LOOPS_OVER(8, int64_t, int64_t)
LOOPS_OVER(8u, uint64_t, int64_t)
AT_SITE(__kmpc_for_static_fini, void, 0)
AT_SITE(__kmpc_dispatch_deinit, void, 0)
AT_SITE(__kmpc_ordered, void, work_await_turn(member))
AT_SITE(__kmpc_end_ordered, void, kmp_end_ordered(member))

// LLVM's runtime ignores the chunk size of a static loop here.
GNU_LOOPS(static, KMP_STATIC)
GNU_LOOPS(dynamic, KMP_DYNAMIC)
GNU_LOOPS(guided, KMP_GUIDED)
GNU_LOOPS(nonmonotonic_dynamic, KMP_DYNAMIC)
GNU_LOOPS(nonmonotonic_guided, KMP_GUIDED)
GNU_LOOPS(ordered_static, KMP_ORDERED + KMP_STATIC)
GNU_LOOPS(ordered_dynamic, KMP_ORDERED + KMP_DYNAMIC)
GNU_LOOPS(ordered_guided, KMP_ORDERED + KMP_GUIDED)
GNU_RUNTIME_LOOPS(runtime, KMP_RUNTIME)
GNU_RUNTIME_LOOPS(nonmonotonic_runtime, KMP_RUNTIME)
GNU_RUNTIME_LOOPS(maybe_nonmonotonic_runtime, KMP_RUNTIME)
GNU_RUNTIME_LOOPS(ordered_runtime, KMP_ORDERED + KMP_RUNTIME)
SHARING_LOOPS(start, 0)
SHARING_LOOPS(ordered_start, KMP_ORDERED)
GNU_DOACROSS(GOMP_loop_doacross, GOMP_doacross, long)
GNU_DOACROSS(GOMP_loop_ull_doacross, GOMP_doacross_ull, uint64_t)
WITHOUT_ARGUMENTS(GOMP_loop_end_cancel, bool, tree_cancellable_barrier(member))
WITHOUT_ARGUMENTS(GOMP_loop_end, void, tree_barrier(member))
WITHOUT_ARGUMENTS(GOMP_loop_end_nowait, void, 0)
WITHOUT_ARGUMENTS(GOMP_ordered_start, void, work_await_turn(member))
WITHOUT_ARGUMENTS(GOMP_ordered_end, void, kmp_end_ordered(member))
IN_TEAM(GOMP_sections_start, unsigned, (unsigned sections), (sections),
        kmp_next_section(begin(member, kmp_sections(sections))))
IN_TEAM(GOMP_sections2_start, unsigned, (unsigned sections, EXTRAS), (sections, reductions, memory),
        (shared_state_begin(member, kmp_sections(sections), (struct needs){reductions, .memory = memory}),
         kmp_next_section(member)))
WITHOUT_ARGUMENTS(GOMP_sections_end_cancel, bool, tree_cancellable_barrier(member))
WITHOUT_ARGUMENTS(GOMP_sections_next, unsigned, kmp_next_section(member))
WITHOUT_ARGUMENTS(GOMP_sections_end, void, tree_barrier(member))
WITHOUT_ARGUMENTS(GOMP_sections_end_nowait, void, 0)
// clang-format on
