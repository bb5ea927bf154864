/* Right with any team, though the order of its additions, and so its last digits, follow the team's size. */
#include <omp.h>
#include <stdio.h>

enum { MOST_MEMBERS = 4096 };

int main(void) {
    static double parts[MOST_MEMBERS];
    const double started = omp_get_wtime();
#pragma omp parallel for schedule(static)
    for (int term = 1; term <= 200000; term++) parts[omp_get_thread_num()] += 1.0 / term;
    double sum = 0;
    for (int member = 0; member < MOST_MEMBERS; member++) sum += parts[member];
    // In nanoseconds, so that no two runs print the same time, which would make it look like a result.
    printf("sum %.17g with %d threads in %.9f s\n", sum, omp_get_max_threads(), omp_get_wtime() - started);
}
