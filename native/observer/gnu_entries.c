// The GNU entry points. They are non-default versions, which imports bind to and dlsym probes do not see.
//
// Each is exported twice: under libgomp's version, and under the first version of the library, which unversioned
// imports and those linked against LLVM's or Intel's runtime take.
#include "observer/regions.h"

typedef void body_function(void *);

static void run_member(void *argument) {
    struct region *region = argument;
    uint64_t entered = enter_member(region);
    ((body_function *)region->body)(region->data);
    leave_member(region, entered);
}

// clang-format off
#define PLAIN_PARAMETERS        unsigned flags
#define PLAIN_ARGUMENTS         flags
#define REDUCTIONS_PARAMETERS   unsigned flags
#define REDUCTIONS_ARGUMENTS    flags
#define SECTIONS_PARAMETERS     unsigned sections, unsigned flags
#define SECTIONS_ARGUMENTS      sections, flags
#define CHUNKED_LOOP_PARAMETERS long start, long end, long step, long chunk, unsigned flags
#define CHUNKED_LOOP_ARGUMENTS  start, end, step, chunk, flags
#define RUNTIME_LOOP_PARAMETERS long start, long end, long step, unsigned flags
#define RUNTIME_LOOP_ARGUMENTS  start, end, step, flags
// clang-format on

// Only GOMP_parallel_reductions returns a value, the team's size. For the others the register is ignored.
#define DEFINE_ENTRY(function, name, version, shape, may_be_interposed)                                                \
    EXPORT unsigned function(body_function *body, void *data, unsigned threads, shape##_PARAMETERS);                   \
    EXPORT unsigned function(body_function *body, void *data, unsigned threads, shape##_PARAMETERS) {                  \
        struct region region;                                                                                          \
        begin_region(&region, ENTRY_##name, may_be_interposed, body, threads, __builtin_return_address(0));            \
        if (region.is_wrapped) {                                                                                       \
            if (ENTRY_##name == ENTRY_GOMP_parallel_reductions) region.first_word = *(void **)data;                    \
            region.data = data;                                                                                        \
            body = run_member;                                                                                         \
            data = &region;                                                                                            \
        }                                                                                                              \
        unsigned result = ((__typeof__(function) *)region.target)(body, data, threads, shape##_ARGUMENTS);             \
        end_region(&region);                                                                                           \
        return result;                                                                                                 \
    }                                                                                                                  \
    __asm__(".symver " #function "," #name "@" version);

#define DEFINE_BOTH(name, version, shape)                                                                              \
    DEFINE_ENTRY(observed_gnu_##name, name, version, shape, true)                                                      \
    DEFINE_ENTRY(observed_any_##name, name, "VERSION", shape, false)

GNU_ENTRIES(DEFINE_BOTH)
