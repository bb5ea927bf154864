/* Teams whose size or binding changes. Workers stay in place until member 0 arrives, since libgomp displays their
   affinity after it has started them. */
#include "../check.h"

static void meet(int nested_size) {
#pragma omp barrier
    if (nested_size && omp_get_thread_num() == 1) {
#pragma omp parallel num_threads(nested_size)
        meet(0);
    }
}

int main(void) {
    int sizes[] = {4, 4, 1, 4, 6, 2, 2, 4};
    omp_set_max_active_levels(2);
    for (int i = 0; i < LENGTH(sizes); i++) {
#pragma omp parallel num_threads(sizes[i])
        meet(i % 3);
    }
#pragma omp parallel num_threads(4) proc_bind(master)
    meet(2);
#pragma omp parallel num_threads(4) proc_bind(spread)
    meet(2);
    puts("done");
}
