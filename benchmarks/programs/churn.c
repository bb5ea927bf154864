// Teams of 4 and 2 in turn. Prints how many threads ever served, and the seconds taken.
#include <omp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

static atomic_int threads_seen;
static _Thread_local bool seen;

int main(int argc, char **argv) {
    int regions = argc > 1 ? atoi(argv[1]) : 20000;
    double start = omp_get_wtime();
    for (int region = 0; region < regions; region++) {
#pragma omp parallel num_threads(4 >> (region & 1))
        {
            if (!seen)
                threads_seen++;
            seen = true;
        }
    }
    printf("%d %f\n", threads_seen, omp_get_wtime() - start);
}
