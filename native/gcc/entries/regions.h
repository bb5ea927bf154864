// The entry points that start and end a region. The front's rules are the functions declared below, and:
//
//   struct region                                  What it knows of one, with `body`, `data`, `size` and `loop`.
//   SERVE_REGION(name, version, result, ...)       The head of such an entry, with its parameters.
//   ROUTE(name, region)                            Null if the region is ours. Else the runtime's own function, with
//                                                  the region's `size` set to what that should be asked for.
#include "gcc/entries/serve.h"
#include "gcc/loops.h"
#include "gcc/reductions.h"

#define BODY void (*body)(void *), void *data, unsigned size

// A size of 0 means the default. The proc_bind clause is in the low three bits of `flags`.
static struct region region_of(BODY, unsigned flags, unsigned sections);
static const struct front *front_of(const struct region *region);
static struct loop scheduled(const struct front *, struct loop, enum schedule, uint64_t chunk, enum loop_form);
static void run_region(struct region *region);
// The older two-call form, between which the program runs member 0 itself.
static void begin_region(struct region *region);
static void end_region(struct member *root);

SERVE_REGION(GOMP_parallel, "GOMP_4.0", void, BODY, unsigned flags) {
    struct region region = region_of(body, data, size, flags, 0);
    __auto_type theirs = ROUTE(GOMP_parallel, &region);
    theirs ? theirs(body, data, region.size, flags) : run_region(&region);
}

SERVE_REGION(GOMP_parallel_reductions, "GOMP_5.0", unsigned, BODY, unsigned flags) {
    struct region region = region_of(body, data, size, flags, 0);
    __auto_type theirs = ROUTE(GOMP_parallel_reductions, &region);
    if (theirs) return theirs(body, data, region.size, flags);
    struct reducing_region reducing = {body, data, 0};
    region.body = run_reducing_member;
    region.data = &reducing;
    run_region(&region);
    return reducing.size;
}

SERVE_REGION(GOMP_parallel_start, "GOMP_1.0", void, BODY) {
    struct region region = region_of(body, data, size, 0, 0);
    __auto_type theirs = ROUTE(GOMP_parallel_start, &region);
    theirs ? theirs(body, data, region.size) : begin_region(&region);
}

// `parameters` and `arguments` follow the team size.
#define COMBINED(name, version, run, parameters, arguments, flags, sections, describe)                                 \
    SERVE_REGION(name, version, void, BODY, SPREAD parameters) {                                                       \
        struct region region = region_of(body, data, size, flags, sections);                                           \
        __auto_type theirs = ROUTE(name, &region);                                                                     \
        if (theirs) {                                                                                                  \
            theirs(body, data, region.size, SPREAD arguments);                                                         \
            return;                                                                                                    \
        }                                                                                                              \
        struct loop loop = describe;                                                                                   \
        region.loop = &loop;                                                                                           \
        run(&region);                                                                                                  \
    }

#define LOOP(schedule, chunk)                                                                                          \
    scheduled(front_of(&region), signed_loop(start, end, step), schedule, chunk, COMBINED_LOOP)

#define PARALLEL_LOOP(kind, version, schedule)                                                                         \
    COMBINED(GOMP_parallel_loop_##kind, version, run_region, (SIGNED_BOUNDS, long chunk, unsigned flags),              \
             (start, end, step, chunk, flags), flags, 0, LOOP(schedule, chunk))
#define PARALLEL_RUNTIME_LOOP(kind, version)                                                                           \
    COMBINED(GOMP_parallel_loop_##kind, version, run_region, (SIGNED_BOUNDS, unsigned flags),                          \
             (start, end, step, flags), flags, 0, LOOP(SCHEDULE_RUNTIME, 0))
#define PARALLEL_LOOP_START(kind, schedule)                                                                            \
    COMBINED(GOMP_parallel_loop_##kind##_start, "GOMP_1.0", begin_region, (SIGNED_BOUNDS, long chunk),                 \
             (start, end, step, chunk), 0, 0, LOOP(schedule, chunk))

// clang-format off
PARALLEL_LOOP(static, "GOMP_4.0", SCHEDULE_STATIC)
PARALLEL_LOOP(dynamic, "GOMP_4.0", SCHEDULE_DYNAMIC)
PARALLEL_LOOP(guided, "GOMP_4.0", SCHEDULE_GUIDED)
PARALLEL_LOOP(nonmonotonic_dynamic, "GOMP_4.5", SCHEDULE_DYNAMIC)
PARALLEL_LOOP(nonmonotonic_guided, "GOMP_4.5", SCHEDULE_GUIDED)
PARALLEL_RUNTIME_LOOP(runtime, "GOMP_4.0")
PARALLEL_RUNTIME_LOOP(nonmonotonic_runtime, "GOMP_5.0")
PARALLEL_RUNTIME_LOOP(maybe_nonmonotonic_runtime, "GOMP_5.0")
PARALLEL_LOOP_START(static, SCHEDULE_STATIC)
PARALLEL_LOOP_START(dynamic, SCHEDULE_DYNAMIC)
PARALLEL_LOOP_START(guided, SCHEDULE_GUIDED)
COMBINED(GOMP_parallel_loop_runtime_start, "GOMP_1.0", begin_region, (SIGNED_BOUNDS), (start, end, step), 0, 0,
         LOOP(SCHEDULE_RUNTIME, 0))
COMBINED(GOMP_parallel_sections, "GOMP_4.0", run_region, (unsigned sections, unsigned flags), (sections, flags), flags,
         sections, sections_loop(sections))
COMBINED(GOMP_parallel_sections_start, "GOMP_1.0", begin_region, (unsigned sections), (sections), 0, sections,
         sections_loop(sections))
SERVE_PLAIN(GOMP_parallel_end, "GOMP_1.0", void, end_region(member))
// clang-format on
