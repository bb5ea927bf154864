/* Prefix sums, for which the members share memory that the runtime provides. */
#include "../check.h"

int main(void) {
    int sums[100], sum = 0;
#pragma omp parallel for num_threads(3) reduction(inscan, + : sum)
    for (int i = 0; i < 100; i++) {
        sum += i;
#pragma omp scan inclusive(sum)
        sums[i] = sum;
    }
    for (int i = 0; i < 100; i++) CHECK(sums[i] == i * (i + 1) / 2);
    printf("%d\n", sum);
}
