/* Prefix sums, for which the members share memory that the runtime provides. */
#include "../check.h"

int main(void) {
    int sums[100], sum = 0;
#pragma omp parallel for reduction(inscan, + : sum)
    for (int i = 0; i < 100; i++) {
        sum += i;
#pragma omp scan inclusive(sum)
        sums[i] = sum;
    }
    for (int i = 0; i < 100; i++) CHECK(sums[i] == i * (i + 1) / 2);

    /* The rounding depends on where the loop is cut. */
    float before[100], total = 0;
#pragma omp parallel
    for (int round = 0; round < 3; round++) {
#pragma omp for reduction(inscan, + : total)
        for (int i = 0; i < 100; i++) {
            before[i] = total;
#pragma omp scan exclusive(total)
            total += 1.0f / (i + 1);
        }
    }
    printf("%d %a %a\n", sum, before[57], total);
}
