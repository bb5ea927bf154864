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

/* These end in a jump to the runtime, which so gets the return address of another library. */
void end_in_named_critical(int *sum) {
#pragma omp critical(named)
    ++*sum;
}

static omp_lock_t plain_lock;
static omp_nest_lock_t nest_lock;

void end_in_unlock(int *sum) {
    omp_init_lock(&plain_lock);
    *sum += 10 * omp_test_lock(&plain_lock);
    omp_unset_lock(&plain_lock);
}

void end_in_nest_lock(int *sum) {
    (void)sum;
    omp_init_nest_lock(&nest_lock);
    omp_set_nest_lock(&nest_lock);
}

void add_depth_and_unlock(int *sum) {
    int depth = omp_test_nest_lock(&nest_lock);
    for (int i = 0; i < depth; i++) omp_unset_nest_lock(&nest_lock);
    *sum += 100 * depth;
}
