/* Loops as the compiler writes them: every iteration runs once, whatever the schedule, type and direction. */
#include "../check.h"
#include <limits.h>

#define SIZE 203
#define PRAGMA(text) _Pragma(#text)

static int visits[SIZE];
/* Not constants, so that the compiler keeps the unsigned forms and separates the loop from its region. */
long size = SIZE, nothing = 0;
unsigned long long high = ULLONG_MAX - 3 * SIZE - 1000;

static void expect_visits(int times) {
    for (int i = 0; i < SIZE; i++) CHECK(visits[i] == times);
    memset(visits, 0, sizeof visits);
}

// clang-format off
#define LOOPS(...)                                                                        \
    PRAGMA(omp for schedule(__VA_ARGS__))                                                 \
    for (long i = 0; i < size; i++) visits[i]++;                                          \
    PRAGMA(omp for schedule(__VA_ARGS__))                                                 \
    for (long i = 3 * (size - 1); i >= 0; i -= 3) visits[i / 3]++;                        \
    PRAGMA(omp for schedule(__VA_ARGS__))                                                 \
    for (unsigned long long i = high; i < high + 3 * size; i += 3) visits[(i - high) / 3]++; \
    PRAGMA(omp for schedule(__VA_ARGS__))                                                 \
    for (unsigned long long i = high + size; i > high; i--) visits[i - high - 1]++;       \
    PRAGMA(omp for schedule(__VA_ARGS__) collapse(2))                                     \
    for (long i = 0; i < size / 7; i++) for (int j = 0; j < 7; j++) visits[7 * i + j]++;  \
    PRAGMA(omp for schedule(__VA_ARGS__))                                                 \
    for (long i = 5; i < nothing; i++) CHECK(false);

/* In a team, combined with its region, and with no region at all. */
#define TRY(...)                                                                          \
    PRAGMA(omp parallel) { LOOPS(__VA_ARGS__) }                                           \
    expect_visits(5);                                                                     \
    PRAGMA(omp parallel for schedule(__VA_ARGS__))                                        \
    for (int i = 0; i < SIZE; i++) visits[i]++;                                           \
    expect_visits(1);                                                                     \
    LOOPS(__VA_ARGS__)                                                                    \
    expect_visits(5);                                                                     \
    puts(#__VA_ARGS__)
// clang-format on

static void last_iteration_and_reductions(void) {
    long last = 0, sum = 0, largest = 0;
    double half = 0;
#pragma omp parallel for schedule(guided) lastprivate(last) reduction(+ : sum, half) reduction(max : largest)
    for (long i = 0; i < size; i++) {
        last = i * i;
        sum += i;
        half += i / 2.0;
        largest = i % 50 > largest ? i % 50 : largest;
    }
    printf("last %ld, sum %ld, half %.1f, largest %ld\n", last, sum, half, largest);
}

/* A member may get any number of constructs ahead of the others: here they all wait until member 0 is done. */
static void one_member_runs_far_ahead(void) {
    int done = 0, singles = 0;
#pragma omp parallel
    {
        if (omp_get_thread_num() > 0) await_flag(&done);
        for (int round = 0; round < 500; round++) {
#pragma omp for schedule(dynamic, 10) nowait
            for (long i = 0; i < size; i++) count(&visits[i]);
#pragma omp single nowait
            count(&singles);
        }
        raise_flag(&done);
    }
    CHECK(singles == 500);
    expect_visits(500);
}

static void members_race_through_nowait_loops(void) {
#pragma omp parallel
    for (int round = 0; round < 1000; round++) {
#pragma omp for schedule(guided) nowait
        for (long i = 0; i < size; i++) count(&visits[i]);
    }
    expect_visits(1000);
}

int main(void) {
    omp_set_schedule(omp_sched_guided, 3);
    TRY(static);
    TRY(static, 5);
    TRY(dynamic);
    TRY(dynamic, 1000);
    TRY(monotonic : dynamic, 4);
    TRY(guided, 2);
    TRY(monotonic : guided);
    TRY(runtime);
    TRY(monotonic : runtime);
    TRY(nonmonotonic : runtime);
    TRY(auto);
    last_iteration_and_reductions();
    one_member_runs_far_ahead();
    members_race_through_nowait_loops();
}
