// A library for either runtime.
#include <omp.h>
#include <stdio.h>

int team_size(void) {
    int size = 0;
#pragma omp parallel
#pragma omp single
    size = omp_get_num_threads();
    return size;
}

int team_size_after_setting(int threads) {
    omp_set_num_threads(threads);
    return team_size();
}

void print_from_worker(int (*function)(void)) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) printf("%d\n", function());
}
