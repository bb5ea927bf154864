// Loops as LLVM's runtime schedules them: what its schedule numbers mean, and where chunks are cut.
#pragma once

#include "gcc/loops.h"
#include "kmp/runtime.h"
#include "openmp/static_chunks.h"

// The compiler's numbers, without their modifiers.
enum kmp_schedule {
    KMP_STATIC_CHUNKED = 33,
    KMP_STATIC = 34,
    KMP_DYNAMIC = 35,
    KMP_GUIDED = 36,
    KMP_RUNTIME = 37,
    KMP_AUTO = 38,
    KMP_STATIC_GREEDY = 40,
    KMP_STATIC_BALANCED = 41,
    KMP_STEALING = 44,
    KMP_STATIC_SIMD = 45,
    KMP_GUIDED_SIMD = 46,
    KMP_RUNTIME_SIMD = 47,
    KMP_ORDERED = 32, // added to any of them
};

static inline enum kmp_schedule schedule_kind(int32_t number) { return KMP_ORDERED + number % KMP_ORDERED; }

struct loop kmp_scheduled(const struct kmp_runtime *kmp, struct loop loop, int32_t schedule, int64_t chunk);

// For gcc's code. The runtime ignores the chunk size of a static loop there.
static inline struct loop scheduled(const struct front *front, struct loop loop, enum schedule schedule, uint64_t chunk,
                                    enum loop_form form) {
    static const enum kmp_schedule kinds[] = {KMP_RUNTIME, KMP_STATIC, KMP_DYNAMIC, KMP_GUIDED};
    return kmp_scheduled(kmp_of_front(front), loop, kinds[schedule] + (form == ORDERED_LOOP ? KMP_ORDERED : 0), chunk);
}

// The member's next chunk of its current loop, which is empty when it has no more.
struct span kmp_next_chunk(struct member *member);

// Passes the turn on after a chunk's last ordered block, so that what follows the block runs in parallel.
void kmp_end_ordered(struct member *member);

// The next section's number, or 0.
unsigned kmp_next_section(struct member *member);
