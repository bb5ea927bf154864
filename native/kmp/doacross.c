// The entry points of doacross loops from clang. They come before and after those of the loop itself.
#include "team/doacross.h"
#include "kmp/runtime.h"

#include <stdlib.h>

// Both bounds are inclusive.
struct dimension {
    int64_t lower, upper, step;
};

// One allocation, which each member keeps in its cursor. A team of one has none.
struct nest {
    struct lane lane;
    _Atomic unsigned members_left;
    int32_t depth;
    const struct dimension *dimensions;
    _Atomic uint64_t *posted;
};

static uint64_t steps_to(const struct dimension *dimension, int64_t value) {
    return dimension->step > 0 ? ((uint64_t)value - dimension->lower) / dimension->step
                               : ((uint64_t)dimension->lower - value) / -(uint64_t)dimension->step;
}

static bool includes(const struct dimension *dimension, int64_t value) {
    return dimension->step > 0 ? value >= dimension->lower && value <= dimension->upper
                               : value <= dimension->lower && value >= dimension->upper;
}

static uint64_t length_of(const struct dimension *dimension) {
    return includes(dimension, dimension->lower) ? steps_to(dimension, dimension->upper) + 1 : 0;
}

static void *create_nest(struct member *member, const void *argument) {
    const struct nest *given = argument;
    uint64_t iterations = 1;
    for (int32_t i = 0; i < given->depth; i++)
        if (__builtin_mul_overflow(iterations, length_of(&given->dimensions[i]), &iterations))
            fatal("out of memory for an OpenMP doacross loop");
    size_t dimensions_size = given->depth * sizeof(struct dimension);
    struct nest *nest = allocate_unaligned(sizeof *nest + dimensions_size + (iterations / 64 + 1) * sizeof(uint64_t));
    nest->members_left = member->job.size;
    nest->depth = given->depth;
    nest->dimensions = memcpy(nest + 1, given->dimensions, dimensions_size);
    nest->posted = (void *)((char *)(nest + 1) + dimensions_size);
    return nest;
}

static void begin_nest(struct member *member, struct nest given) {
    if (member->job.size > 1) member->work.nest = work_create_together(member, create_nest, &given);
}

// An iteration that lies outside the nest is neither awaited nor posted.
static void at_iteration(struct member *member, const int64_t *values, __typeof__(doacross_post_bit) *action) {
    struct nest *nest = member->work.nest;
    if (member->job.size == 1) return;
    uint64_t iteration = 0;
    for (int32_t i = 0; i < nest->depth; i++) {
        const struct dimension *dimension = &nest->dimensions[i];
        if (!includes(dimension, values[i])) return;
        iteration = iteration * length_of(dimension) + steps_to(dimension, values[i]);
    }
    action(member, &nest->lane, nest->posted, iteration);
}

static void end_nest(struct member *member) {
    struct nest *nest = member->work.nest;
    if (member->job.size > 1 && --nest->members_left == 0) free(nest);
}

// clang-format off
IN_TEAM(__kmpc_doacross_init, void, (SITE, int32_t depth, const struct dimension *dimensions),
        (location, thread, depth, dimensions), begin_nest(member, (struct nest){.depth = depth, .dimensions = dimensions}))
IN_TEAM(__kmpc_doacross_wait, void, (SITE, const int64_t *values), (location, thread, values),
        at_iteration(member, values, doacross_await_bit))
IN_TEAM(__kmpc_doacross_post, void, (SITE, const int64_t *values), (location, thread, values),
        at_iteration(member, values, doacross_post_bit))
AT_SITE(__kmpc_doacross_fini, void, end_nest(member))
// clang-format on
