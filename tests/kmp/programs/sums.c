/* Prints sums whose bits depend on the order in which the members' parts are combined. */
#include "../../runtime/programs/check.h"

int main(void) {
    for (int round = 1; round < 50; round++) {
        float sum = 0.1f;
#pragma omp parallel for reduction(+ : sum)
        for (int i = 1; i < 40; i++) sum += (i % 3 ? 1e4f : -2e4f) / (i * round);
        printf("%a\n", sum);
    }
}
