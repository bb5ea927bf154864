// The functions of each OpenMP runtime that the observer forwards to or asks.
#pragma once

#include "loader/loader.h"
#include "observer/libraries.h"

// The GNU entry points that start a region, with their versions and shapes.
#define GNU_ENTRIES(X)                                                                                                 \
    X(GOMP_parallel, "GOMP_4.0", PLAIN)                                                                                \
    X(GOMP_parallel_sections, "GOMP_4.0", SECTIONS)                                                                    \
    X(GOMP_parallel_loop_static, "GOMP_4.0", CHUNKED_LOOP)                                                             \
    X(GOMP_parallel_loop_dynamic, "GOMP_4.0", CHUNKED_LOOP)                                                            \
    X(GOMP_parallel_loop_guided, "GOMP_4.0", CHUNKED_LOOP)                                                             \
    X(GOMP_parallel_loop_runtime, "GOMP_4.0", RUNTIME_LOOP)                                                            \
    X(GOMP_parallel_loop_nonmonotonic_dynamic, "GOMP_4.5", CHUNKED_LOOP)                                               \
    X(GOMP_parallel_loop_nonmonotonic_guided, "GOMP_4.5", CHUNKED_LOOP)                                                \
    X(GOMP_parallel_loop_nonmonotonic_runtime, "GOMP_5.0", RUNTIME_LOOP)                                               \
    X(GOMP_parallel_loop_maybe_nonmonotonic_runtime, "GOMP_5.0", RUNTIME_LOOP)                                         \
    X(GOMP_parallel_reductions, "GOMP_5.0", REDUCTIONS)

#define ENTRY_NAME(name, version, shape) ENTRY_##name,
enum entry { GNU_ENTRIES(ENTRY_NAME) ENTRY_FORK_CALL, ENTRY_PUSH_NUM_THREADS, ENTRY_INVOKE_MICROTASK, ENTRY_COUNT };

struct runtime {
    void *entries[ENTRY_COUNT];
    int (*get_max_threads)(void), (*get_num_threads)(void), (*get_dynamic)(void), (*in_parallel)(void);
    struct library *library;
    uint64_t pool_bit; // tells GNU runtimes apart; 0 for those that survive a fork
    _Atomic int last_count;
    _Atomic int main_count; // the main thread's, when it was last asked; 0 before that
};

struct runtime *describe_runtime(const struct provider *provider, struct library *library);

// A library preloaded after us that has entry points of its own, such as libunspin.so, must still get its calls.
void consider_as_interposer(const struct image *image, struct library *library);
struct runtime *interposer_for(enum entry entry);

// The runtime that this client's call would have reached without us.
struct runtime *runtime_of(const struct client *client, enum entry entry);

// The runtime that the image's `__kmpc_` imports are already bound to, if any. It can differ from that of its `omp_`
// ones.
struct provider *bound_kmp_provider(const struct image *image);

// Whether the image starts regions through an entry point that we do not stand in front of.
bool enters_unseen(const struct image *image);
