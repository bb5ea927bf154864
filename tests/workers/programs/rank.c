// Prints the size of a team and the CPUs of this process, as JSON. With an argument, it then waits for end of input.
#define _GNU_SOURCE
#include <omp.h>
#include <sched.h>
#include <stdio.h>

int main(int count, char **arguments) {
    (void)arguments;
    int team = 0;
#pragma omp parallel
#pragma omp single
    team = omp_get_num_threads();
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    printf("{\"team\": %d, \"cpus\": [", team);
    for (int cpu = 0, listed = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &mask)) printf("%s%d", listed++ ? ", " : "", cpu);
    puts("]}");
    fflush(stdout);
    while (count > 1 && getchar() != EOF) continue;
}
