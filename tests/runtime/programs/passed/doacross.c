/* Iterations that wait for earlier ones. */
#include "../check.h"

unsigned long long size = 50;

int main(void) {
    long values[50] = {1};
#pragma omp parallel num_threads(3)
    {
#pragma omp for ordered(1) schedule(dynamic)
        for (int i = 1; i < 50; i++) {
#pragma omp ordered depend(sink : i - 1)
            values[i] = values[i - 1] + i;
#pragma omp ordered depend(source)
        }
#pragma omp for ordered(1) schedule(static, 5)
        for (unsigned long long i = 1; i < size; i++) {
#pragma omp ordered depend(sink : i - 1)
            values[i] += values[i - 1];
#pragma omp ordered depend(source)
        }
    }
    printf("%ld\n", values[49]);
}
