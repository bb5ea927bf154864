/* Prints each member's place and partition, for every binding policy and for nested teams. With an argument, also
   checks that members run on their place's CPUs, which libgomp's own reused threads sometimes do not. */
#include "../check.h"
#include <sched.h>

static bool checks_cpus;

static void check_cpus(int place) {
    int cpus[CPU_SETSIZE];
    cpu_set_t mask;
    omp_get_place_proc_ids(place, cpus);
    CHECK(sched_getaffinity(0, sizeof mask, &mask) == 0 && CPU_COUNT(&mask) == omp_get_place_num_procs(place));
    for (int i = 0; i < CPU_COUNT(&mask); i++) CHECK(CPU_ISSET(cpus[i], &mask));
}

static void describe(void) {
    int places[CPU_SETSIZE];
    printf("  member %d at level %d: bind %d, place %d, partition", omp_get_thread_num(), omp_get_level(),
           omp_get_proc_bind(), omp_get_place_num());
    omp_get_partition_place_nums(places);
    for (int i = 0; i < omp_get_partition_num_places(); i++) printf(" %d", places[i]);
    puts("");
    /* Unlike libgomp, we bind the caller only while it has a team. */
    if (checks_cpus && omp_in_parallel() && omp_get_place_num() >= 0) check_cpus(omp_get_place_num());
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

int main(int argc, char **argv) {
    checks_cpus = argc > 1;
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
