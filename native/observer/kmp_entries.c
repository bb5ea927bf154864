// The entry points that code from Clang and Intel's compilers calls.
#include "observer/regions.h"

#include <stdarg.h>

// How far apart a region's two calls can lie in its caller's code.
#define SAME_FUNCTION_BYTES 4096

typedef void microtask(int32_t *global_id, int32_t *team_id, ...);
typedef void fork_function(void *location, int32_t count, microtask *body, ...);
typedef void push_function(void *location, int32_t global_id, int32_t threads);
// The last parameter exists only in runtimes built with tool support; the others ignore it.
typedef int invoke_function(microtask *body, int global_id, int team_id, int count, void **arguments, void **frame);

struct arguments {
    struct region *region;
    int count;
    void **values;
};

// A num_threads clause is a call of its own, just before the region's.
static THREAD_LOCAL struct {
    int32_t threads;
    uintptr_t from;
} pushed;

// C cannot pass on a list of any length, so the runtime's own helper calls the body.
static void run_member(int32_t *global_id, int32_t *team_id, const struct arguments *arguments) {
    struct region *region = arguments->region;
    invoke_function *invoke = region->runtime->entries[ENTRY_INVOKE_MICROTASK];
    void *frame;
    uint64_t entered = region->is_wrapped ? enter_member(region) : 0;
    invoke(region->body, *global_id, *team_id, arguments->count, arguments->values, &frame);
    leave_member(region, entered);
}

#define FOUR(values, at) values[at], values[at + 1], values[at + 2], values[at + 3]
#define SIXTEEN(values, at) FOUR(values, at), FOUR(values, at + 4), FOUR(values, at + 8), FOUR(values, at + 12)
#define PADDED_COUNT 32

EXPORT void observed_fork_call(void *location, int32_t count, microtask *body, ...);
EXPORT void observed_fork_call(void *location, int32_t count, microtask *body, ...) {
    void *values[count > PADDED_COUNT ? count : PADDED_COUNT];
    va_list list;
    va_start(list, body);
    for (size_t index = 0; index < COUNT_OF(values); index++)
        values[index] = (int32_t)index < count ? va_arg(list, void *) : NULL;
    va_end(list);

    // A region whose `if` clause was false leaves its request behind.
    const void *from = __builtin_return_address(0);
    bool has_request =
        pushed.threads > 0 && (uintptr_t)from - pushed.from + SAME_FUNCTION_BYTES < 2 * SAME_FUNCTION_BYTES;
    struct region region;
    begin_region(&region, ENTRY_FORK_CALL, false, body, has_request ? pushed.threads : 0, from);
    pushed.threads = 0;

    fork_function *fork_call = region.target;
    if (region.runtime->entries[ENTRY_INVOKE_MICROTASK] && (region.is_wrapped || count > PADDED_COUNT)) {
        struct arguments arguments = {&region, count, values};
        fork_call(location, 1, (microtask *)(void *)run_member, &arguments);
    } else if (count <= PADDED_COUNT) {
        region.is_wrapped = false;
        fork_call(location, count, body, SIXTEEN(values, 0), SIXTEEN(values, 16));
    } else {
        fatal("cannot observe a region with %d shared variables on this OpenMP runtime; use `doctor --pid`", count);
    }
    end_region(&region);
}
__asm__(".symver observed_fork_call,__kmpc_fork_call@VERSION");

EXPORT void observed_push_num_threads(void *location, int32_t global_id, int32_t threads);
EXPORT void observed_push_num_threads(void *location, int32_t global_id, int32_t threads) {
    const void *from = __builtin_return_address(0);
    const struct client *client = loader_learn_client_at(from);
    pushed.threads = threads;
    pushed.from = (uintptr_t)from;
    ((push_function *)runtime_of(client, ENTRY_PUSH_NUM_THREADS)->entries[ENTRY_PUSH_NUM_THREADS])(location, global_id,
                                                                                                   threads);
}
__asm__(".symver observed_push_num_threads,__kmpc_push_num_threads@VERSION");
