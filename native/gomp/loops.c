// The entry points of loops and sections inside a region.
#include "gomp/loops.h"
#include "gomp/chunks.h"
#include "team/tree.h"

static const struct target *take_forwarded_loop(void) {
    const struct target *target = current_member ? current_member->note : NULL;
    if (likely(!target) || target->host.get_level()) return NULL;
    current_member->note = NULL;
    return target;
}

static bool begin_loop(struct member *member, struct loop loop, void *start, void *end) {
    work_begin(member, &loop);
    return next_chunk(member, start, end);
}

#define LOOP_PAIR(name, version, type, parameters, arguments, bounds, schedule, chunk, form)                           \
    ENTRY(name##_start, version, bool, SPREAD parameters, type *first, type *last) {                                   \
        struct member *member = MEMBER(name##_start);                                                                  \
        if (!member) return THEIR_START(name##_start)(SPREAD arguments, first, last);                                  \
        return begin_loop(member, scheduled(bounds, host_of(member->team->plan.front), schedule, chunk, form), first,  \
                          last);                                                                                       \
    }                                                                                                                  \
    ENTRY(name##_next, version, bool, type *first, type *last) {                                                       \
        struct member *member = MEMBER(name##_next);                                                                   \
        if (likely(member && member->work.claims_by_adding))                                                           \
            return work_next_by_adding(&member->work, (void *)first, (void *)last);                                    \
        return member ? next_chunk(member, (void *)first, (void *)last) : THEIRS(name##_next)(first, last);            \
    }

#define LOOPS(kind, version, unsigned_version, schedule, form)                                                         \
    LOOP_PAIR(GOMP_loop_##kind, version, long, (SIGNED_BOUNDS, long chunk), (start, end, step, chunk),                 \
              signed_loop(start, end, step), schedule, chunk, form)                                                    \
    LOOP_PAIR(GOMP_loop_ull_##kind, unsigned_version, ull, (UNSIGNED_BOUNDS, ull chunk),                               \
              (upwards, start, end, step, chunk), unsigned_loop(upwards, start, end, step), schedule, chunk, form)

#define RUNTIME_LOOPS(kind, version, unsigned_version, form)                                                           \
    LOOP_PAIR(GOMP_loop_##kind, version, long, (SIGNED_BOUNDS), (start, end, step), signed_loop(start, end, step),     \
              SCHEDULE_RUNTIME, 0, form)                                                                               \
    LOOP_PAIR(GOMP_loop_ull_##kind, unsigned_version, ull, (UNSIGNED_BOUNDS), (upwards, start, end, step),             \
              unsigned_loop(upwards, start, end, step), SCHEDULE_RUNTIME, 0, form)

#define END(name, waits)                                                                                               \
    ENTRY(name, "GOMP_1.0", void, void) {                                                                              \
        const struct target *target = take_forwarded_loop();                                                           \
        struct member *member = target ? NULL : MEMBER(name);                                                          \
        if (!member)                                                                                                   \
            FUNCTION_OF(target ? target : TARGET(name), name)();                                                       \
        else if (waits)                                                                                                \
            tree_barrier(member);                                                                                      \
    }

#define CANCELLABLE_END(name)                                                                                          \
    ENTRY(name, "GOMP_4.0", bool, void) {                                                                              \
        const struct target *target = take_forwarded_loop();                                                           \
        struct member *member = target ? NULL : MEMBER(name);                                                          \
        if (!member) return FUNCTION_OF(target ? target : TARGET(name), name)();                                       \
        return tree_cancellable_barrier(member);                                                                       \
    }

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
END(GOMP_loop_end, true)
END(GOMP_loop_end_nowait, false)
END(GOMP_sections_end, true)
END(GOMP_sections_end_nowait, false)
CANCELLABLE_END(GOMP_loop_end_cancel)
CANCELLABLE_END(GOMP_sections_end_cancel)

ENTRY(GOMP_ordered_start, "GOMP_1.0", void, void) {
    // clang-format on
    struct member *member = MEMBER(GOMP_ordered_start);
    if (member)
        work_await_turn(member);
    else
        THEIRS(GOMP_ordered_start)();
}

ENTRY(GOMP_ordered_end, "GOMP_1.0", void, void) {
    if (!MEMBER(GOMP_ordered_end)) THEIRS(GOMP_ordered_end)();
}

ENTRY(GOMP_sections_start, "GOMP_1.0", unsigned, unsigned sections) {
    struct member *member = MEMBER(GOMP_sections_start);
    if (!member) return THEIR_START(GOMP_sections_start)(sections);
    uint64_t section, end;
    return begin_loop(member, sections_loop(sections), &section, &end) ? section : 0;
}

ENTRY(GOMP_sections_next, "GOMP_1.0", unsigned, void) {
    struct member *member = MEMBER(GOMP_sections_next);
    if (!member) return THEIRS(GOMP_sections_next)();
    uint64_t section, end;
    return next_chunk(member, &section, &end) ? section : 0;
}
