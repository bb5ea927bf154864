// Teams of 4 and 2 in turn. Prints how many threads ever served, and the seconds taken.
#include <omp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>

static atomic_int threads_seen;
static _Thread_local bool seen;

int main(void) {
    double start = omp_get_wtime();
    for (int region = 0; region < 4000; region++) {
#pragma omp parallel num_threads(4 >> (region & 1))
        {
            if (!seen) threads_seen++;
            seen = true;
        }
    }
    printf("%d %f\n", threads_seen, omp_get_wtime() - start);
}
