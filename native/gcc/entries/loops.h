// The entry points of loops, ordered, doacross and sections inside a region. The front's rules are the functions
// declared below, `truth` as for barriers, and three macros:
//
//   SERVE_LOOP_START, SERVE_LOOP_END                   As SERVE, for the two ends of a loop or of sections.
//   SERVE_BY_JUMP(name, version, parameters, choice)   Jumps to the function `choice`, with the arguments as they came.
#include "gcc/entries/serve.h"
#include "gcc/loops.h"
#include "gcc/shared_state.h"
#include "team/tree.h"

// The loop with the schedule and chunk size that the runtime would give it.
static struct loop scheduled(const struct front *, struct loop, enum schedule, uint64_t chunk, enum loop_form);
// The member's next chunk, which ends one beyond its last value. False when it has no more.
static bool next_range(struct member *member, void *first, void *end);
// The next section's number, or 0.
static unsigned next_section(struct member *member);
static void end_ordered(struct member *member);

static bool begin_loop(struct member *member, struct loop loop, void *first, void *last) {
    work_begin(member, &loop);
    return next_range(member, first, last);
}

// With no `first`, gcc's code cuts a static loop itself.
static bool begin_sharing(struct member *member, struct loop loop, struct needs needs, void *first, void *last) {
    shared_state_begin(member, loop, needs);
    return !first || next_range(member, first, last);
}

static unsigned begin_sections(struct member *member, struct loop loop) {
    work_begin(member, &loop);
    return next_section(member);
}

// Here the number for `auto` stands for a nonmonotonic runtime schedule.
static enum schedule schedule_in(long argument) {
    long kind = argument & SCHEDULE_KIND_BITS;
    return kind > SCHEDULE_GUIDED ? SCHEDULE_RUNTIME : (enum schedule)kind;
}

#define SCHEDULED(...) scheduled(member->team->plan.front, __VA_ARGS__)
#define SIGNED_LOOP(...) SCHEDULED(signed_loop(start, end, step), __VA_ARGS__)
#define UNSIGNED_LOOP(...) SCHEDULED(unsigned_loop(upwards, start, end, step), __VA_ARGS__)

#define LOOP_PAIR(name, version, type, parameters, arguments, loop)                                                    \
    SERVE_LOOP_START(name##_start, version, truth, (SPREAD parameters, type * first, type * last),                     \
                     (SPREAD arguments, first, last), begin_loop(member, loop, first, last))                           \
    SERVE(name##_next, version, truth, (type * first, type * last), (first, last), next_range(member, first, last))

#define LOOPS(kind, version, unsigned_version, schedule, form)                                                         \
    LOOP_PAIR(GOMP_loop_##kind, version, long, (SIGNED_BOUNDS, long chunk), (start, end, step, chunk),                 \
              SIGNED_LOOP(schedule, chunk, form))                                                                      \
    LOOP_PAIR(GOMP_loop_ull_##kind, unsigned_version, ull, (UNSIGNED_BOUNDS, ull chunk),                               \
              (upwards, start, end, step, chunk), UNSIGNED_LOOP(schedule, chunk, form))

#define RUNTIME_LOOPS(kind, version, unsigned_version, form)                                                           \
    LOOP_PAIR(GOMP_loop_##kind, version, long, (SIGNED_BOUNDS), (start, end, step),                                    \
              SIGNED_LOOP(SCHEDULE_RUNTIME, 0, form))                                                                  \
    LOOP_PAIR(GOMP_loop_ull_##kind, unsigned_version, ull, (UNSIGNED_BOUNDS), (upwards, start, end, step),             \
              UNSIGNED_LOOP(SCHEDULE_RUNTIME, 0, form))

#define EXTRAS struct reductions *reductions, void **memory

// For a construct whose members share more than a counter. The last arguments initialise its `needs`.
#define SHARING_START(name, version, parameters, arguments, loop, ...)                                                 \
    SERVE_LOOP_START(name, version, bool, parameters, arguments,                                                       \
                     begin_sharing(member, loop, (struct needs){__VA_ARGS__}, first, last))

#define SHARING_LOOPS(suffix, form)                                                                                    \
    SHARING_START(GOMP_loop_##suffix, "GOMP_5.0",                                                                      \
                  (SIGNED_BOUNDS, long kind, long chunk, long *first, long *last, EXTRAS),                             \
                  (start, end, step, kind, chunk, first, last, reductions, memory),                                    \
                  SIGNED_LOOP(schedule_in(kind), chunk, form), reductions, .memory = memory)                           \
    SHARING_START(GOMP_loop_ull_##suffix, "GOMP_5.0",                                                                  \
                  (UNSIGNED_BOUNDS, long kind, ull chunk, ull *first, ull *last, EXTRAS),                              \
                  (upwards, start, end, step, kind, chunk, first, last, reductions, memory),                           \
                  UNSIGNED_LOOP(schedule_in(kind), chunk, form), reductions, .memory = memory)

// The outermost loop of a doacross nest is the one that is shared out.
#define DOACROSS_START(name, version, type, parameters, arguments, schedule, chunk, ...)                               \
    SHARING_START(name, version, (unsigned depth, type *counts, SPREAD parameters), (depth, counts, SPREAD arguments), \
                  SCHEDULED(unsigned_loop(true, 0, counts[0], 1), schedule, chunk, PLAIN_LOOP), .depth = depth,        \
                  .counts = (const uint64_t *)counts, __VA_ARGS__)

#define CHUNKED_DOACROSS_START(name, type, schedule)                                                                   \
    DOACROSS_START(name, "GOMP_4.5", type, (type chunk, type * first, type * last), (chunk, first, last), schedule,    \
                   chunk, )

#define DOACROSS(loop, step, type)                                                                                     \
    CHUNKED_DOACROSS_START(loop##_static_start, type, SCHEDULE_STATIC)                                                 \
    CHUNKED_DOACROSS_START(loop##_dynamic_start, type, SCHEDULE_DYNAMIC)                                               \
    CHUNKED_DOACROSS_START(loop##_guided_start, type, SCHEDULE_GUIDED)                                                 \
    DOACROSS_START(loop##_runtime_start, "GOMP_4.5", type, (type * first, type * last), (first, last),                 \
                   SCHEDULE_RUNTIME, 0, )                                                                              \
    DOACROSS_START(loop##_start, "GOMP_5.0", type, (long kind, type chunk, type *first, type *last, EXTRAS),           \
                   (kind, chunk, first, last, reductions, memory), schedule_in(kind), chunk, .reductions = reductions, \
                   .memory = memory)                                                                                   \
    SERVE(step##_post, "GOMP_4.5", void, (type * indices), (indices),                                                  \
          shared_state_post(member, (const uint64_t *)indices))                                                        \
    SERVE_BY_JUMP(step##_wait, "GOMP_4.5", (type outermost, ...), shared_state_wait_function(member))

#define ENDS(name)                                                                                                     \
    SERVE_LOOP_END(name, "GOMP_1.0", void, (void), (), tree_barrier(member))                                           \
    SERVE_LOOP_END(name##_nowait, "GOMP_1.0", void, (void), (), 0)                                                     \
    SERVE_LOOP_END(name##_cancel, "GOMP_4.0", bool, (void), (), tree_cancellable_barrier(member))

// clang-format off
LOOPS(static, "GOMP_1.0", "GOMP_2.0", SCHEDULE_STATIC, PLAIN_LOOP)
LOOPS(dynamic, "GOMP_1.0", "GOMP_2.0", SCHEDULE_DYNAMIC, PLAIN_LOOP)
LOOPS(guided, "GOMP_1.0", "GOMP_2.0", SCHEDULE_GUIDED, PLAIN_LOOP)
LOOPS(nonmonotonic_dynamic, "GOMP_4.5", "GOMP_4.5", SCHEDULE_DYNAMIC, PLAIN_LOOP)
LOOPS(nonmonotonic_guided, "GOMP_4.5", "GOMP_4.5", SCHEDULE_GUIDED, PLAIN_LOOP)
LOOPS(ordered_static, "GOMP_1.0", "GOMP_2.0", SCHEDULE_STATIC, ORDERED_LOOP)
LOOPS(ordered_dynamic, "GOMP_1.0", "GOMP_2.0", SCHEDULE_DYNAMIC, ORDERED_LOOP)
LOOPS(ordered_guided, "GOMP_1.0", "GOMP_2.0", SCHEDULE_GUIDED, ORDERED_LOOP)
RUNTIME_LOOPS(runtime, "GOMP_1.0", "GOMP_2.0", PLAIN_LOOP)
RUNTIME_LOOPS(nonmonotonic_runtime, "GOMP_5.0", "GOMP_5.0", PLAIN_LOOP)
RUNTIME_LOOPS(maybe_nonmonotonic_runtime, "GOMP_5.0", "GOMP_5.0", PLAIN_LOOP)
RUNTIME_LOOPS(ordered_runtime, "GOMP_1.0", "GOMP_2.0", ORDERED_LOOP)
SHARING_LOOPS(start, PLAIN_LOOP)
SHARING_LOOPS(ordered_start, ORDERED_LOOP)
DOACROSS(GOMP_loop_doacross, GOMP_doacross, long)
DOACROSS(GOMP_loop_ull_doacross, GOMP_doacross_ull, ull)
SERVE_PLAIN(GOMP_ordered_start, "GOMP_1.0", void, work_await_turn(member))
SERVE_PLAIN(GOMP_ordered_end, "GOMP_1.0", void, end_ordered(member))
ENDS(GOMP_loop_end)

SERVE_LOOP_START(GOMP_sections_start, "GOMP_1.0", unsigned, (unsigned sections), (sections),
                 begin_sections(member, sections_loop(sections)))
SERVE_LOOP_START(GOMP_sections2_start, "GOMP_5.0", unsigned, (unsigned sections, EXTRAS), (sections, reductions, memory),
                 (shared_state_begin(member, sections_loop(sections), (struct needs){reductions, .memory = memory}),
                  next_section(member)))
SERVE_PLAIN(GOMP_sections_next, "GOMP_1.0", unsigned, next_section(member))
ENDS(GOMP_sections_end)
// clang-format on
