/* Calls every loop entry point directly and prints the chunks, whose boundaries decide how sums round. */
#include "../chunks.h"
#include <limits.h>

typedef unsigned long long ull;
typedef bool next_long(long *, long *), next_ull(ull *, ull *);

// clang-format off
#define WITH_CHUNK(X) X(static) X(dynamic) X(guided) X(nonmonotonic_dynamic) X(nonmonotonic_guided) \
    X(ordered_static) X(ordered_dynamic) X(ordered_guided)
#define FROM_SETTING(X) X(runtime) X(nonmonotonic_runtime) X(maybe_nonmonotonic_runtime) X(ordered_runtime)
// clang-format on

#define DECLARE(name, ...)                                                                                             \
    bool GOMP_loop_##name##_start(long, long, long, ##__VA_ARGS__, long *, long *);                                    \
    bool GOMP_loop_ull_##name##_start(bool, ull, ull, ull, ##__VA_ARGS__, ull *, ull *);                               \
    next_long GOMP_loop_##name##_next;                                                                                 \
    next_ull GOMP_loop_ull_##name##_next;
#define DECLARE_WITH_CHUNK(name) DECLARE(name, long)
WITH_CHUNK(DECLARE_WITH_CHUNK)
FROM_SETTING(DECLARE)
void GOMP_loop_end(void), GOMP_loop_end_nowait(void);

#define ENTRY(name)                                                                                                    \
    {#name, GOMP_loop_##name##_start, GOMP_loop_ull_##name##_start, GOMP_loop_##name##_next,                           \
     GOMP_loop_ull_##name##_next},

static const struct {
    const char *name;
    bool (*start)(long, long, long, long, long *, long *);
    bool (*start_ull)(bool, ull, ull, ull, long, ull *, ull *);
    next_long *next;
    next_ull *next_ull;
} with_chunk[] = {WITH_CHUNK(ENTRY)};

static const struct {
    const char *name;
    bool (*start)(long, long, long, long *, long *);
    bool (*start_ull)(bool, ull, ull, ull, ull *, ull *);
    next_long *next;
    next_ull *next_ull;
} from_setting[] = {FROM_SETTING(ENTRY)};

static const struct range {
    long from, to, step;
} ranges[] = {
    {0, 61, 1},
    {5, 200, 7},
    {90, 3, -4},
    {0, 2, 1},
    {8, 8, 1},
    {9, 2, 1},
    {-20, 21, 3},
    {LONG_MAX - 5000, LONG_MAX - 4000, 33},
    {0, 1L << 62, 1L << 56},
};

/* Moves an unsigned loop to where it straddles the sign bit. */
static const ull SHIFT = (1ULL << 63) - 30;

static void take_signed(bool started, long from, long to, next_long *next) {
    for (bool more = started; more; more = next(&from, &to)) record_chunk(from, to);
    GOMP_loop_end();
}

static void take_unsigned(bool started, ull from, ull to, next_ull *next) {
    for (bool more = started; more; more = next(&from, &to)) record_chunk(from - SHIFT, to - SHIFT);
    GOMP_loop_end_nowait();
}

static void try_with_chunk(int form, struct range r, long chunk) {
    bool fixed = strstr(with_chunk[form].name, "static");
    if (chunk == 0 && !fixed) return;
    printf("%s,%ld %ld:%ld:%ld\n", with_chunk[form].name, chunk, r.from, r.to, r.step);
#pragma omp parallel
    {
        long from, to;
        bool started = with_chunk[form].start(r.from, r.to, r.step, chunk, &from, &to);
        take_signed(started, from, to, with_chunk[form].next);
    }
    print_chunks(fixed);
#pragma omp parallel
    {
        ull from, to;
        bool started = with_chunk[form].start_ull(r.step > 0, r.from + SHIFT, r.to + SHIFT, r.step, chunk, &from, &to);
        take_unsigned(started, from, to, with_chunk[form].next_ull);
    }
    print_chunks(fixed);
}

static void try_from_setting(int form, struct range r, struct schedule schedule) {
    omp_set_schedule(schedule.kind, schedule.chunk);
    printf("%s=%#x,%d %ld:%ld:%ld\n", from_setting[form].name, schedule.kind, schedule.chunk, r.from, r.to, r.step);
#pragma omp parallel
    {
        long from, to;
        bool started = from_setting[form].start(r.from, r.to, r.step, &from, &to);
        take_signed(started, from, to, from_setting[form].next);
    }
    print_chunks(is_static(schedule.kind));
#pragma omp parallel
    {
        ull from, to;
        bool started = from_setting[form].start_ull(r.step > 0, r.from + SHIFT, r.to + SHIFT, r.step, &from, &to);
        take_unsigned(started, from, to, from_setting[form].next_ull);
    }
    print_chunks(is_static(schedule.kind));
}

int main(void) {
    long sizes[] = {0, 1, 6, 50};
    for (int r = 0; r < LENGTH(ranges); r++) {
        for (int form = 0; form < LENGTH(with_chunk); form++)
            for (int i = 0; i < LENGTH(sizes); i++) try_with_chunk(form, ranges[r], sizes[i]);
        for (int form = 0; form < LENGTH(from_setting); form++)
            for (int i = 0; i < LENGTH(runtime_schedules); i++) try_from_setting(form, ranges[r], runtime_schedules[i]);
    }
}
