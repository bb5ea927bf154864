/* Prints the schedule that OMP_SCHEDULE gives, and the chunks of a loop that uses it. */
#include "../chunks.h"

bool GOMP_loop_runtime_start(long, long, long, long *, long *), GOMP_loop_runtime_next(long *, long *);
void GOMP_loop_end(void);

int main(void) {
    omp_sched_t kind;
    int chunk;
#pragma omp parallel num_threads(3)
    {
        long from, to;
#pragma omp masked filter(2)
        omp_get_schedule(&kind, &chunk);
        for (bool more = GOMP_loop_runtime_start(0, 100, 1, &from, &to); more;
             more = GOMP_loop_runtime_next(&from, &to))
            record_chunk(from, to);
        GOMP_loop_end();
    }
    printf("%#x,%d:", kind, chunk);
    print_chunks(is_static(kind & ~omp_sched_monotonic));
}
