/* What a member leaves on its thread is there in the next region: thread-local data and the floating-point mode. */
#include "../check.h"
#include <fenv.h>

static unsigned long state;
static long total;
#pragma omp threadprivate(state, total)

static void seed_accumulate_merge(void) {
    long merged = 0;
    state = 42;
#pragma omp parallel copyin(state)
    state += omp_get_thread_num();
    for (int round = 0; round < 50; round++) {
#pragma omp parallel for schedule(static)
        for (int i = 0; i < 100; i++) {
            state = state * 6364136223846793005UL + 1;
            total += state >> 50;
        }
    }
#pragma omp parallel reduction(+ : merged)
    merged += total * (omp_get_thread_num() + 1);
    printf("merged %ld, the caller's %ld\n", merged, total);
}

static void print_thirds(const char *when) {
    double thirds[MAX_TEAM];
    static volatile double three = 3;
#pragma omp parallel
    thirds[omp_get_thread_num()] = 1 / three;
    printf("%s:", when);
    for (int i = 0; i < omp_get_max_threads(); i++) printf(" %a", thirds[i]);
    puts("");
}

int main(void) {
    seed_accumulate_merge();
    fesetround(FE_UPWARD);
    print_thirds("caller rounds up");
#pragma omp parallel
    fesetround(omp_get_thread_num() % 2 ? FE_UPWARD : FE_TONEAREST);
    print_thirds("odd members round up");
    fesetround(FE_UPWARD);
    omp_set_num_threads(omp_get_max_threads() + 2);
    print_thirds("new threads inherit the caller's mode");
    check_team_of(2);
    fesetround(FE_TONEAREST);
    print_thirds("so do those that libgomp would have ended and replaced");
}
