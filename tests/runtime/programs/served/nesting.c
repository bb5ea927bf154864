/* Nested regions: which are active, and what each member knows of its ancestors. */
#include "../check.h"

static void describe(void) {
    printf("  level %d, active %d, in parallel %d, ancestors", omp_get_level(), omp_get_active_level(),
           omp_in_parallel());
    for (int level = -1; level <= omp_get_level() + 1; level++)
        printf(" %d/%d", omp_get_ancestor_thread_num(level), omp_get_team_size(level));
    puts("");
}

static bool is_last_at_every_level(void) {
    for (int level = 1; level <= omp_get_level(); level++)
        if (omp_get_ancestor_thread_num(level) != omp_get_team_size(level) - 1) return false;
    return true;
}

/* The list of team sizes ends with a zero. */
static void descend(const int *sizes, int *leaves) {
    if (is_last_at_every_level()) describe();
    if (*sizes == 0) {
        count(leaves);
        return;
    }
    int member = omp_get_thread_num(), size = omp_get_num_threads(), sum = 0;
#pragma omp parallel num_threads(*sizes)
    {
        descend(sizes + 1, leaves);
#pragma omp for schedule(dynamic) reduction(+ : sum)
        for (int i = 0; i < 10; i++) sum += i;
    }
    CHECK(sum == 45 && omp_get_thread_num() == member && omp_get_num_threads() == size);
}

static void try_shapes(void) {
    static const int shapes[][5] = {{2, 3}, {1, 3, 2}, {3, 1, 2}, {2, 2, 2, 2}};
    printf("nested %d, at most %d active levels\n", omp_get_nested(), omp_get_max_active_levels());
    for (int i = 0; i < LENGTH(shapes); i++) {
        int leaves = 0;
        descend(shapes[i], &leaves);
        printf("%d leaves\n", leaves);
    }
}

int main(void) {
    try_shapes();
    omp_set_nested(1);
    try_shapes();
    /* The outer loop must go on where it was once the inner team's own loop is over. */
    int outer = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : outer)
    for (int i = 0; i < 40; i++) {
        check_team_of(1 + i % 3);
        outer += i;
    }
    CHECK(outer == 780);
    for (int levels = 2; levels >= 0; levels--) {
        omp_set_max_active_levels(levels);
        try_shapes();
    }
}
