/* Runs 2,000 teams of changing size, and prints how many threads ever took part. */
#include "../check.h"

int main(void) {
    static __thread bool seen;
    int threads = 0;
    for (int round = 0; round < 2000; round++) {
#pragma omp parallel num_threads(4 - round % 3)
        if (!seen) {
            seen = true;
            count(&threads);
        }
    }
    printf("%d\n", threads);
}
