/* Ordered blocks run in iteration order, also when some iterations skip theirs. */
#include "../check.h"

#define PRAGMA(text) _Pragma(#text)

unsigned long long size = 60;

// clang-format off
#define TRY(type, ...)                                                \
    do {                                                              \
        long first = 0, second = 0;                                   \
        PRAGMA(omp parallel)                                          \
        {                                                             \
            PRAGMA(omp for ordered schedule(__VA_ARGS__))             \
            for (type i = 0; i < (type)size; i++) {                    \
                PRAGMA(omp ordered)                                   \
                CHECK(first++ == i);                                  \
            }                                                         \
            PRAGMA(omp for ordered schedule(__VA_ARGS__))             \
            for (type i = size; i > 0; i--)                           \
                if (i % 7 < 2) {                                      \
                    PRAGMA(omp ordered)                               \
                    second = (second * 31 + i) % 1000003;             \
                }                                                     \
        }                                                             \
        printf("%s %s: %ld %ld\n", #type, #__VA_ARGS__, first, second); \
    } while (0)
// clang-format on

#define TRY_BOTH(...)                                                                                                  \
    TRY(long, __VA_ARGS__);                                                                                            \
    TRY(unsigned long long, __VA_ARGS__)

static void without_a_region(void) {
#pragma omp for ordered schedule(dynamic)
    for (int i = 0; i < 3; i++) {
#pragma omp ordered
        printf("alone %d\n", i);
    }
}

int main(void) {
    TRY_BOTH(static);
    TRY_BOTH(static, 1);
    TRY_BOTH(static, 25);
    TRY_BOTH(dynamic);
    TRY_BOTH(dynamic, 4);
    TRY_BOTH(guided);
    for (omp_sched_t kind = omp_sched_static; kind <= omp_sched_auto; kind++) {
        omp_set_schedule(kind, 3);
        TRY_BOTH(runtime);
    }
    size = 2; /* fewer iterations than members */
    TRY_BOTH(static);
    TRY_BOTH(guided);
    without_a_region();
}
