// Prints how many processors OpenMP reports, and how many the affinity mask has.
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>

int main(void) {
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
#ifdef PINS
    sched_setaffinity(0, sizeof mask, &mask);
#endif
    printf("%d %d\n", omp_get_num_procs(), CPU_COUNT(&mask));
}
