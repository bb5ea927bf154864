// The entry points of doacross loops, and of the other constructs whose members share more than a counter.
#include "gcc/shared_state.h"
#include "gomp/chunks.h"
#include "gomp/loops.h"

// With no `first`, gcc's code cuts a static loop itself.
static bool begin(struct member *member, struct loop loop, struct needs needs, void *first, void *last) {
    shared_state_begin(member, loop, needs);
    return !first || next_chunk(member, first, last);
}

// `parameters` and `arguments` are in parentheses, as is the initialiser of `needs`.
#define START(name, version, parameters, arguments, bounds, schedule, chunk, form, wanted)                             \
    ENTRY(name, version, bool, SPREAD parameters) {                                                                    \
        struct member *member = MEMBER(name);                                                                          \
        if (!member) return THEIR_START(name) arguments;                                                               \
        return begin(member, scheduled(bounds, host_of(member->team->plan.front), schedule, chunk, form),              \
                     (struct needs){SPREAD wanted}, first, last);                                                      \
    }

#define LOOP_STARTS(suffix, form)                                                                                      \
    START(GOMP_loop_##suffix, "GOMP_5.0", (SIGNED_BOUNDS, long kind, long chunk, long *first, long *last, EXTRAS),     \
          (start, end, step, kind, chunk, first, last, reductions, memory), signed_loop(start, end, step),             \
          schedule_in(kind), chunk, form, (reductions, memory, 0, NULL))                                               \
    START(GOMP_loop_ull_##suffix, "GOMP_5.0", (UNSIGNED_BOUNDS, long kind, ull chunk, ull *first, ull *last, EXTRAS),  \
          (upwards, start, end, step, kind, chunk, first, last, reductions, memory),                                   \
          unsigned_loop(upwards, start, end, step), schedule_in(kind), chunk, form, (reductions, memory, 0, NULL))

#define DOACROSS_START(name, type, schedule)                                                                           \
    START(name, "GOMP_4.5", (NEST(type), type chunk, type * first, type * last), (depth, counts, chunk, first, last),  \
          OUTERMOST, schedule, chunk, PLAIN_LOOP, (NEST_NEEDS))

#define DOACROSS_STARTS(prefix, type)                                                                                  \
    DOACROSS_START(prefix##_static_start, type, SCHEDULE_STATIC)                                                       \
    DOACROSS_START(prefix##_dynamic_start, type, SCHEDULE_DYNAMIC)                                                     \
    DOACROSS_START(prefix##_guided_start, type, SCHEDULE_GUIDED)                                                       \
    START(prefix##_runtime_start, "GOMP_4.5", (NEST(type), type * first, type * last), (depth, counts, first, last),   \
          OUTERMOST, SCHEDULE_RUNTIME, 0, PLAIN_LOOP, (NEST_NEEDS))                                                    \
    START(prefix##_start, "GOMP_5.0", (NEST(type), long kind, type chunk, type *first, type *last, EXTRAS),            \
          (depth, counts, kind, chunk, first, last, reductions, memory), OUTERMOST, schedule_in(kind), chunk,          \
          PLAIN_LOOP, (reductions, memory, NEST_NEEDS))

// clang-format off
LOOP_STARTS(start, PLAIN_LOOP)
LOOP_STARTS(ordered_start, ORDERED_LOOP)
DOACROSS_STARTS(GOMP_loop_doacross, long)
DOACROSS_STARTS(GOMP_loop_ull_doacross, ull)

ENTRY(GOMP_sections2_start, "GOMP_5.0", unsigned, unsigned sections, EXTRAS) {
    // clang-format on
    struct member *member = MEMBER(GOMP_sections2_start);
    if (!member) return THEIR_START(GOMP_sections2_start)(sections, reductions, memory);
    uint64_t section, end;
    struct needs needs = {reductions, .memory = memory};
    return begin(member, sections_loop(sections), needs, &section, &end) ? section : 0;
}

// gcc calls this only for a scope with task reductions.
ENTRY(GOMP_scope_start, "GOMP_5.1", void, struct reductions *reductions) {
    struct member *member = MEMBER(GOMP_scope_start);
    if (member)
        begin(member, sections_loop(0), (struct needs){.reductions = reductions}, NULL, NULL);
    else
        THEIRS(GOMP_scope_start)(reductions);
}

#define DOACROSS_STEPS(prefix, type)                                                                                   \
    ENTRY(prefix##_post, "GOMP_4.5", void, type *indices) {                                                            \
        struct member *member = MEMBER(prefix##_post);                                                                 \
        member ? shared_state_post(member, (const uint64_t *)indices) : THEIRS(prefix##_post)(indices);                \
    }                                                                                                                  \
    ENTRY(prefix##_wait, "GOMP_4.5", void, type outermost, ...);                                                       \
    CHOOSER(choose_##prefix) {                                                                                         \
        const struct symbol *symbol = &symbol_##prefix##_wait;                                                         \
        struct member *member = member_of_caller(symbol, return_address);                                              \
        return member ? shared_state_wait_function(member)                                                             \
                      : function_of(target_of_caller(symbol, return_address), symbol);                                 \
    }                                                                                                                  \
    DEFINE_BY_CHOICE("entry_" #prefix "_wait", "choose_" #prefix)

DOACROSS_STEPS(GOMP_doacross, long);
DOACROSS_STEPS(GOMP_doacross_ull, ull);
