#include "gcc/shared_state.h"
#include "team/doacross.h"

#include <stdarg.h>

// One allocation, in which the memory and the lanes follow the counts.
struct shared_state {
    void *reduction_blocks, *memory;
    struct lane *lanes; // null where no iteration can wait for another member's
    unsigned depth;
    uint64_t counts[];
};

// The member that gets this iteration of a static loop.
static unsigned static_owner(const struct loop *loop, unsigned team_size, uint64_t iteration) {
    if (loop->chunk) return iteration / loop->chunk % team_size;
    uint64_t block = loop->count / team_size, longer_blocks = loop->count % team_size;
    return iteration < longer_blocks * (block + 1) ? iteration / (block + 1) : (iteration - longer_blocks) / block;
}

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

static void *create_state(struct member *member, const void *argument) {
    const struct needs *needs = argument;
    uint64_t lanes = lane_count(member, needs);
    if (lanes > SIZE_MAX / 2 / sizeof(struct lane)) fatal("out of memory for an OpenMP doacross loop");
    size_t memory_start = aligned(sizeof(struct shared_state) + needs->depth * sizeof(uint64_t));
    size_t lanes_start = memory_start + aligned(needs->memory ? (uintptr_t)*needs->memory : 0);
    struct shared_state *state = allocate_unaligned(lanes_start + lanes * sizeof(struct lane));
    state->memory = (char *)state + memory_start;
    if (needs->reductions) state->reduction_blocks = reductions_allocate(needs->reductions, member->job.size);
    if (!lanes) return state;
    state->lanes = (struct lane *)((char *)state + lanes_start);
    state->depth = needs->depth;
    memcpy(state->counts, needs->counts, needs->depth * sizeof(uint64_t));
    return state;
}

static struct shared_state *state_of(const struct member *member) { return member->work.current->shared; }

void shared_state_begin(struct member *member, struct loop loop, struct needs needs) {
    work_begin(member, &loop);
    const struct shared_state *state = work_share(member, create_state, &needs);
    if (needs.memory) *needs.memory = state->memory;
    if (needs.reductions) {
        task_group_begin(member);
        member->tasks.running->group->is_implicit = true;
        reductions_register_together(member, needs.reductions, state->reduction_blocks);
    }
}

// A nest with more iterations than 64 bits can number would never get as far as those.
void shared_state_post(struct member *member, const uint64_t *indices) {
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

void *shared_state_wait_function(struct member *member) {
    waiting_member = member;
    return (void *)await_iteration;
}
