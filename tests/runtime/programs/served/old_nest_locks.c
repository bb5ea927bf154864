/* The nest locks of OpenMP 2.5, which belong to a thread. */
#include "../check.h"

#if defined(__x86_64__) /* the only one of our architectures that is old enough */
__asm__(".symver omp_init_nest_lock, omp_init_nest_lock@OMP_1.0\n"
        ".symver omp_set_nest_lock, omp_set_nest_lock@OMP_1.0\n"
        ".symver omp_test_nest_lock, omp_test_nest_lock@OMP_1.0\n"
        ".symver omp_unset_nest_lock, omp_unset_nest_lock@OMP_1.0");
#endif

int main(void) {
    omp_nest_lock_t lock;
    int inside = 0, entries = 0;
    omp_init_nest_lock(&lock);
#pragma omp parallel
    {
        omp_set_nest_lock(&lock);
        CHECK(omp_test_nest_lock(&lock) == 2 && count(&inside) == count(&entries));
        omp_unset_nest_lock(&lock);
        omp_unset_nest_lock(&lock);
    }
    printf("%d\n", entries);
}
