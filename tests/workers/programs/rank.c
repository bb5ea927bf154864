// Prints this process's share, its team's size and its CPUs, as JSON. With an argument, it then awaits end of input.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    (void)arguments;
    int team = 0;
#pragma omp parallel
#pragma omp single
    team = omp_get_num_threads();
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    const char *(*counts)(int, int, int) = dlsym(RTLD_DEFAULT, "unspin_counts");
    printf("{\"share\": %d, \"team\": %d, \"cpus\": [", counts ? atoi(counts(0, 0, 1)) : 0, team);
    for (int cpu = 0, listed = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &mask)) printf("%s%d", listed++ ? ", " : "", cpu);
    puts("]}");
    fflush(stdout);
    while (count > 1 && getchar() != EOF) continue;
}
