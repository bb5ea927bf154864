/* Prints where each member runs. With an argument, also under every proc_bind clause and in nested teams. */
#include "../../runtime/programs/check.h"
#include <sched.h>

static void describe(void) {
    cpu_set_t mask;
    char text[200];
    CHECK(sched_getaffinity(0, sizeof mask, &mask) == 0);
    omp_capture_affinity(text, sizeof text, "%0.2n of %.N at %0L under %a on %A");
    printf("%s: bind %d, place %d of %d, CPUs", text, omp_get_proc_bind(), omp_get_place_num(),
           omp_get_partition_num_places());
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &mask)) printf(" %d", cpu);
    puts("");
}

static void describe_in_turn(int nested_size) {
    for (int turn = 0; turn < omp_get_num_threads(); turn++) {
        if (turn == omp_get_thread_num()) {
            describe();
            if (nested_size) {
#pragma omp parallel num_threads(nested_size)
                describe_in_turn(0);
            }
        }
#pragma omp barrier
    }
}

int main(int argc, char **argv) {
    int sizes[] = {5, 2, 3, 1, 12, 4};
    omp_set_max_active_levels(2);
    printf("%d threads on %d CPUs\n", omp_get_max_threads(), omp_get_num_procs());
    for (int i = 0; i < LENGTH(sizes); i++) {
#pragma omp parallel num_threads(sizes[i])
        describe_in_turn(argc > 1 && sizes[i] <= 3 ? 3 : 0);
        if (argc == 1) continue;
#pragma omp parallel num_threads(sizes[i]) proc_bind(spread)
        describe_in_turn(sizes[i] <= 3 ? 2 : 0);
#pragma omp parallel num_threads(sizes[i]) proc_bind(close)
        describe_in_turn(0);
#pragma omp parallel num_threads(sizes[i]) proc_bind(master)
        describe_in_turn(0);
    }
}
