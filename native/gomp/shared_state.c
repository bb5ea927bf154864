// The entry points of constructs whose members share more than a counter: doacross loops, task reductions, and the
// memory that gcc's code wants for scan and conditional lastprivate.
#include "gomp/chunks.h"
#include "gomp/loops.h"
#include "gomp/reductions.h"
#include "team/doacross.h"

#include <stdarg.h>

// What a construct asks for. Each part may be absent.
struct needs {
    struct reductions *reductions;
    void **memory;          // holds a size, and receives that many zeroed bytes
    unsigned depth;         // of a doacross nest, whose collapsed loops count as one
    const uint64_t *counts; // of iterations at each depth
};

// One allocation, in which the memory and the lanes follow the counts.
struct shared_state {
    void *_Atomic reduction_blocks;
    void *memory;
    struct lane *lanes; // null where no iteration can wait for another member's
    unsigned depth;
    uint64_t counts[];
};

// The lane of an iteration of the outermost loop: its member if that is fixed, or else the most that is surely one
// chunk.
static uint64_t lane_number(const struct member *member, uint64_t iteration) {
    const struct loop *loop = &member->work.loop;
    if (loop->schedule == SCHEDULE_STATIC) return static_owner(loop, member->job.size, iteration);
    return loop->schedule == SCHEDULE_DYNAMIC ? iteration / loop->chunk : iteration;
}

static uint64_t lane_count(const struct member *member, const struct needs *needs) {
    if (!needs->depth || member->job.size == 1) return 0;
    for (unsigned i = 0; i < needs->depth; i++)
        if (!needs->counts[i]) return 0;
    const struct loop *loop = &member->work.loop;
    return loop->schedule == SCHEDULE_STATIC ? member->job.size : lane_number(member, loop->count - 1) + 1;
}

static size_t aligned(size_t size) { return (size + _Alignof(max_align_t) - 1) & -_Alignof(max_align_t); }

static struct shared_state *create_state(const struct member *member, const struct needs *needs) {
    uint64_t lanes = lane_count(member, needs);
    if (lanes > SIZE_MAX / 2 / sizeof(struct lane)) fatal("out of memory for an OpenMP doacross loop");
    size_t memory_start = aligned(sizeof(struct shared_state) + needs->depth * sizeof(uint64_t));
    size_t lanes_start = memory_start + aligned(needs->memory ? (uintptr_t)*needs->memory : 0);
    struct shared_state *state = allocate_unaligned(lanes_start + lanes * sizeof(struct lane));
    state->memory = (char *)state + memory_start;
    if (!lanes) return state;
    state->lanes = (struct lane *)((char *)state + lanes_start);
    state->depth = needs->depth;
    memcpy(state->counts, needs->counts, needs->depth * sizeof(uint64_t));
    return state;
}

static struct shared_state *state_of(const struct member *member) { return member->work.current->shared; }

// With no `first`, gcc's code cuts a static loop itself.
static bool begin(struct member *member, struct loop loop, struct needs needs, void *first, void *last) {
    work_begin(member, &loop);
    struct shared_state *state = state_of(member);
    if (!state) state = first_offer(&member->work.current->shared, create_state(member, &needs));
    if (needs.memory) *needs.memory = state->memory;
    if (needs.reductions) {
        task_group_begin(member);
        reductions_register_together(member, needs.reductions, &state->reduction_blocks);
    }
    return !first || next_chunk(member, first, last);
}

// Here libgomp's number for `auto` stands for a nonmonotonic runtime schedule.
static enum schedule schedule_in(long argument) {
    long kind = argument & SCHEDULE_KIND_BITS;
    return kind > SCHEDULE_GUIDED ? SCHEDULE_RUNTIME : (enum schedule)kind;
}

#define EXTRAS struct reductions *reductions, void **memory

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

#define NEST(type) unsigned depth, type *counts
#define OUTERMOST unsigned_loop(true, 0, counts[0], 1)
#define NEST_NEEDS .depth = depth, .counts = (const uint64_t *)counts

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

// A nest with more iterations than 64 bits can number would never get as far as those.
static void post(struct member *member, const uint64_t *indices) {
    const struct shared_state *state = state_of(member);
    if (!state->lanes) return;
    uint64_t iteration = indices[0];
    for (unsigned i = 1; i < state->depth; i++) iteration = iteration * state->counts[i] + indices[i];
    doacross_post(member, &state->lanes[lane_number(member, indices[0])], iteration);
}

static THREAD_LOCAL struct member *waiting_member;

static void await_iteration(uint64_t outermost, ...) {
    struct member *member = waiting_member;
    const struct shared_state *state = state_of(member);
    if (!state->lanes) return;
    uint64_t iteration = outermost;
    va_list indices;
    va_start(indices, outermost);
    for (unsigned i = 1; i < state->depth; i++) iteration = iteration * state->counts[i] + va_arg(indices, uint64_t);
    va_end(indices);
    doacross_await(member, &state->lanes[lane_number(member, outermost)], iteration);
}

// C cannot hand on a variable number of arguments. DEFINE_BY_CHOICE has `entry` ask `choose`, given the return address,
// for a function, and jump there with the arguments as they came. None of them is a floating-point number.
#if defined(__x86_64__)
#define JUMP_TO_CHOICE(choose)                                                                                         \
    "endbr64\n"                                                                                                        \
    ".irp saved,rdi,rsi,rdx,rcx,r8,r9,rax\n push %\\saved\n .cfi_adjust_cfa_offset 8\n .endr\n"                        \
    "mov 56(%rsp), %rdi\n call " choose "\n mov %rax, %r11\n"                                                          \
    ".irp saved,rax,r9,r8,rcx,rdx,rsi,rdi\n pop %\\saved\n .cfi_adjust_cfa_offset -8\n .endr\n"                        \
    "jmp *%r11\n"
#else
#define JUMP_TO_CHOICE(choose)                                                                                         \
    "hint 34\n" /* bti c */                                                                                            \
    "stp x29, x30, [sp, -80]!\n .cfi_def_cfa_offset 80\n .cfi_offset 30, -72\n"                                        \
    "stp x0, x1, [sp, 16]\n stp x2, x3, [sp, 32]\n stp x4, x5, [sp, 48]\n stp x6, x7, [sp, 64]\n"                      \
    "mov x0, x30\n bl " choose "\n mov x16, x0\n"                                                                      \
    "ldp x0, x1, [sp, 16]\n ldp x2, x3, [sp, 32]\n ldp x4, x5, [sp, 48]\n ldp x6, x7, [sp, 64]\n"                      \
    "ldp x29, x30, [sp], 80\n .cfi_def_cfa_offset 0\n .cfi_restore 30\n"                                               \
    "br x16\n"
#endif
#define DEFINE_BY_CHOICE(entry, choose)                                                                                \
    __asm__(".pushsection .text\n .p2align 4\n .globl " entry "\n .type " entry ", %function\n" entry                  \
            ":\n .cfi_startproc\n" JUMP_TO_CHOICE(choose) ".cfi_endproc\n .size " entry ", .-" entry "\n .popsection")

#define DOACROSS_STEPS(prefix, type)                                                                                   \
    ENTRY(prefix##_post, "GOMP_4.5", void, type *indices) {                                                            \
        struct member *member = MEMBER(prefix##_post);                                                                 \
        member ? post(member, (const uint64_t *)indices) : THEIRS(prefix##_post)(indices);                             \
    }                                                                                                                  \
    ENTRY(prefix##_wait, "GOMP_4.5", void, type outermost, ...);                                                       \
    __attribute__((used)) static void *choose_##prefix(const void *return_address) {                                   \
        const struct symbol *symbol = &symbol_##prefix##_wait;                                                         \
        waiting_member = member_of_caller(symbol, return_address);                                                     \
        return waiting_member ? (void *)await_iteration                                                                \
                              : function_of(target_of_caller(symbol, return_address), symbol);                         \
    }                                                                                                                  \
    DEFINE_BY_CHOICE("entry_" #prefix "_wait", "choose_" #prefix)

DOACROSS_STEPS(GOMP_doacross, long);
DOACROSS_STEPS(GOMP_doacross_ull, ull);
