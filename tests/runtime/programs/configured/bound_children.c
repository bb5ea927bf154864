/* Prints how many CPUs the caller has inside a region, and how many each kind of child has once it is over. */
#include "../check.h"
#include <sched.h>
#include <spawn.h>

static void *print_cpus(void *who) {
    cpu_set_t mask;
    CHECK(sched_getaffinity(0, sizeof mask, &mask) == 0);
    dprintf(1, "%s %d\n", (char *)who, CPU_COUNT(&mask));
    return NULL;
}

static void start_children(void) {
    pid_t child = fork();
    if (child == 0) {
        print_cpus("fork");
        _exit(0);
    }
    await_success(child);
    dprintf(1, "spawn ");
    CHECK(posix_spawnp(&child, "nproc", NULL, NULL, (char *[]){"nproc", NULL}, environ) == 0);
    await_success(child);
    pthread_join(start_thread(print_cpus, "thread"), NULL);
}

int main(void) {
    start_children();
#pragma omp parallel num_threads(2)
    print_cpus("member");
    start_children();
}
