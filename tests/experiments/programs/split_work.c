/* Gives each of the members that it asked for one block of the work, so a smaller team leaves blocks out. */
#include <omp.h>
#include <stdio.h>

int main(void) {
    const int members = 2 * omp_get_num_procs() + 1;
    const long block = 5000;
    long done = 0;
#pragma omp parallel num_threads(members) reduction(+ : done)
    for (long item = 0; item < block; item++) done += 1 + omp_get_thread_num();
    printf("total %ld\n", done);
}
