/* A nest lock belongs to a task, not to a thread. */
#include "../check.h"

static omp_nest_lock_t lock;

static void other_tasks_on_this_thread_do_not_own_it(void) {
    omp_set_nest_lock(&lock);
    printf("owner: %d\n", omp_test_nest_lock(&lock));
#pragma omp parallel num_threads(2)
    CHECK(omp_test_nest_lock(&lock) == 0);
#pragma omp parallel num_threads(1)
    printf("team of one: %d\n", omp_test_nest_lock(&lock));
#pragma omp task if (0)
    printf("undeferred task: %d\n", omp_test_nest_lock(&lock));
    printf("owner again: %d\n", omp_test_nest_lock(&lock));
    for (int i = 0; i < 3; i++) omp_unset_nest_lock(&lock);
}

int main(void) {
    long total = 0;
    omp_init_nest_lock(&lock);
    other_tasks_on_this_thread_do_not_own_it();
#pragma omp parallel
    {
        for (int round = 0; round < 200; round++) {
            omp_set_nest_lock(&lock);
            omp_set_nest_lock(&lock);
            CHECK(omp_test_nest_lock(&lock) == 3);
            omp_unset_nest_lock(&lock);
            omp_unset_nest_lock(&lock);
            total++;
            omp_unset_nest_lock(&lock);
        }
#pragma omp barrier
#pragma omp single
        other_tasks_on_this_thread_do_not_own_it();
    }
    omp_destroy_nest_lock(&lock);
    printf("%ld\n", total);
}
