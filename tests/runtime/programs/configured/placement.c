/* Prints each member's place, partition and CPUs, for every binding policy and for nested teams. */
#include "../check.h"
#include <sched.h>

static void describe(void) {
    int places[MAX_TEAM];
    cpu_set_t mask;
    printf("  member %d at level %d: bind %d, place %d, partition", omp_get_thread_num(), omp_get_level(),
           omp_get_proc_bind(), omp_get_place_num());
    omp_get_partition_place_nums(places);
    for (int i = 0; i < omp_get_partition_num_places(); i++) printf(" %d", places[i]);
    printf(", CPUs");
    CHECK(sched_getaffinity(0, sizeof mask, &mask) == 0);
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

static void *try_policies(void *unused) {
    int sizes[] = {2, 3, 1, 7, 4};
    omp_set_max_active_levels(2);
    for (int i = 0; i < LENGTH(sizes); i++) {
        printf("%d members, no clause\n", sizes[i]);
#pragma omp parallel num_threads(sizes[i])
        describe_in_turn(sizes[i] <= 3 ? 3 : 0);
        puts("spread");
#pragma omp parallel num_threads(sizes[i]) proc_bind(spread)
        describe_in_turn(sizes[i] <= 3 ? 2 : 0);
        puts("close");
#pragma omp parallel num_threads(sizes[i]) proc_bind(close)
        describe_in_turn(0);
        puts("primary");
#pragma omp parallel num_threads(sizes[i]) proc_bind(master)
        describe_in_turn(0);
    }
    describe();
    return NULL;
}

int main(void) {
    printf("%d processors, %d threads, places", omp_get_num_procs(), omp_get_max_threads());
    for (int place = 0; place < omp_get_num_places(); place++) {
        int cpus[CPU_SETSIZE];
        omp_get_place_proc_ids(place, cpus);
        printf(" %d from %d,", omp_get_place_num_procs(place), cpus[0]);
    }
    puts("");
    try_policies(NULL);
    pthread_join(start_thread(try_policies, NULL), NULL);
}
