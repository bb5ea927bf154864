// libgomp's rules for loops and sections inside a region.
#include "gomp/chunks.h"
#include "gomp/serve.h"

// Code that is bound to another copy of libgomp can run a loop of its own inside our member. That loop's end is often a
// jump, whose return address would point at us, so the start leaves its target as the member's note.
static struct target *note_forwarded_loop(struct target *target) {
    if (current_member && target->host.get_level() == 0) current_member->note = target;
    return target;
}

static const struct target *take_forwarded_loop(void) {
    const struct target *target = current_member ? current_member->note : NULL;
    if (likely(!target) || target->host.get_level()) return NULL;
    current_member->note = NULL;
    return target;
}

#define SERVE_LOOP_START(name, version, result, parameters, arguments, action)                                         \
    ENTRY(name, version, result, SPREAD parameters) {                                                                  \
        struct member *member = MEMBER(name);                                                                          \
        return likely(member) ? (action) : FUNCTION_OF(note_forwarded_loop(TARGET(name)), name) arguments;             \
    }

#define SERVE_LOOP_END(name, version, result, parameters, arguments, action)                                           \
    ENTRY(name, version, result, SPREAD parameters) {                                                                  \
        const struct target *target = take_forwarded_loop();                                                           \
        struct member *member = target ? NULL : MEMBER(name);                                                          \
        return likely(member) ? (result)(action) : FUNCTION_OF(target ? target : TARGET(name), name) arguments;        \
    }

#define SERVE_BY_JUMP(name, version, parameters, choice)                                                               \
    ENTRY(name, version, void, SPREAD parameters);                                                                     \
    CHOOSER(choose_##name) {                                                                                           \
        const struct symbol *symbol = &symbol_##name;                                                                  \
        struct member *member = member_of_caller(symbol, return_address);                                              \
        return member ? choice : function_of(target_of_caller(symbol, return_address), symbol);                        \
    }                                                                                                                  \
    DEFINE_BY_CHOICE("entry_" #name, "choose_" #name);

// A dynamic loop may call this for every iteration.
static inline bool next_range(struct member *member, void *first, void *end) {
    return likely(member->work.claims_by_adding) ? work_next_by_adding(&member->work, first, end)
                                                 : next_chunk(member, first, end);
}

static unsigned next_section(struct member *member) {
    uint64_t section, end;
    return next_range(member, &section, &end) ? section : 0;
}

// A member keeps the turn until it asks for its next chunk.
static void end_ordered(struct member *member) { (void)member; }

#include "gcc/entries/loops.h"

// gcc calls this only for a scope with task reductions.
SERVE(GOMP_scope_start, "GOMP_5.1", void, (struct reductions * reductions), (reductions),
      shared_state_begin(member, sections_loop(0), (struct needs){.reductions = reductions}))
