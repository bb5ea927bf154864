/* How taskloop cuts a range. Each task has its own copy of `first`, which so shows where tasks begin. */
#include "../check.h"

#define PRAGMA(text) _Pragma(#text)
#define SIZE 53

typedef unsigned long long ull;
ull high = 1ULL << 63;
long size = SIZE;
static int visits[SIZE], begins[SIZE];

static void visit(int index, bool *first) {
    visits[index]++;
    begins[index] = *first;
    *first = false;
}

static void report(const char *clauses) {
    printf("%s:", clauses);
    for (int i = 0; i < SIZE; i++) {
        CHECK(visits[i] == 1);
        visits[i] = 0;
        if (begins[i]) printf(" %d", i);
    }
    puts("");
}

// clang-format off
#define LOOP(header, index, ...)                            \
    PRAGMA(omp taskloop firstprivate(first) __VA_ARGS__)    \
    for header visit(index, &first);                        \
    if (strstr(#__VA_ARGS__, "nogroup")) {                  \
        PRAGMA(omp taskwait)                                \
    }                                                       \
    report(#__VA_ARGS__);
#define TRY(...)                                                                         \
    LOOP((long i = 0; i < size; i++), i, __VA_ARGS__)                                    \
    LOOP((long i = 3 * size; i > 0; i -= 3), i / 3 - 1, __VA_ARGS__)                     \
    LOOP((ull i = high; i < high + 2 * size; i += 2), (i - high) / 2, __VA_ARGS__)       \
    LOOP((ull i = high + size; i > high; i--), i - high - 1, __VA_ARGS__)
// clang-format on

static void all(void) {
    bool first = true;
    TRY();
    TRY(grainsize(5));
    TRY(grainsize(30));
    TRY(grainsize(100));
    TRY(grainsize(strict : 5));
    TRY(num_tasks(7));
    TRY(num_tasks(100));
    TRY(num_tasks(strict : 7));
    TRY(num_tasks(4) nogroup);
    TRY(num_tasks(4) if (0));
    TRY(num_tasks(4) final(1));
    long last = 0;
#pragma omp taskloop lastprivate(last) collapse(2) grainsize(4)
    for (long i = 0; i < size; i++)
        for (int j = 0; j < 3; j++) last = 10 * i + j;
#pragma omp taskloop
    for (long i = 100; i < size; i++) CHECK(false);
    printf("last %ld\n", last);
}

int main(void) {
    all();
#pragma omp parallel
#pragma omp single
    all();
}
