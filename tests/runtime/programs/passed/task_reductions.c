/* Reductions that tasks take part in. */
#include "../check.h"

int main(void) {
    long in_region = 0, in_group = 0, in_loop = 0;
#pragma omp parallel num_threads(3) reduction(task, + : in_region)
    {
#pragma omp task in_reduction(+ : in_region)
        in_region += 5;
    }
#pragma omp parallel num_threads(3)
    {
#pragma omp single
#pragma omp taskgroup task_reduction(+ : in_group)
        for (int i = 0; i < 20; i++) {
#pragma omp task in_reduction(+ : in_group)
            in_group += i;
        }
#pragma omp for reduction(task, + : in_loop) schedule(dynamic)
        for (int i = 0; i < 20; i++) {
#pragma omp task in_reduction(+ : in_loop)
            in_loop += 2 * i;
        }
    }
    printf("%ld %ld %ld\n", in_region, in_group, in_loop);
}
