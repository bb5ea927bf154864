/* The reduction is only a flag of GOMP_taskloop, which plain taskloops call too. */
#include "../check.h"

int main(void) {
    long sum = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
#pragma omp taskloop reduction(+ : sum) grainsize(3)
    for (int i = 0; i < 100; i++) sum += i;
    printf("%ld\n", sum);
}
