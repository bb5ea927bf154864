/* What a later compiler might make of a static loop. On a team of ours every member would take the first share. */
#include <omp.h>

int GOMP_future_thread_num(void);

void share_work(int *sum) { __atomic_fetch_add(sum, 1 << GOMP_future_thread_num(), __ATOMIC_RELAXED); }

int run_team(void (*work)(int *), int *sum) {
#pragma omp parallel
    work(sum);
    return omp_get_max_threads();
}
