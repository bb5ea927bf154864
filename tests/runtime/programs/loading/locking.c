/* Stands in for plugin.c's constructs with 1,000 rounds of every kind of lock. */
#include <omp.h>

void share_work(int *sum) {
    omp_lock_t lock;
    omp_nest_lock_t nest;
    omp_init_lock(&lock);
    omp_init_nest_lock(&nest);
    for (int round = 0; round < 1000; round++) {
        omp_set_lock(&lock);
        omp_unset_lock(&lock);
        omp_set_nest_lock(&nest);
        omp_unset_nest_lock(&nest);
#pragma omp critical
        ++*sum;
#pragma omp critical(named)
        ++*sum;
    }
    omp_destroy_lock(&lock);
    omp_destroy_nest_lock(&nest);
}
