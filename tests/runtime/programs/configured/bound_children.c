/* Prints how many CPUs a bound thread has, then each kind of child of it, then the thread again. */
#include "../check.h"
#include <sched.h>
#include <spawn.h>

static void print_cpus(const char *who) {
    cpu_set_t mask;
    CHECK(sched_getaffinity(0, sizeof mask, &mask) == 0);
    dprintf(1, "%s %d\n", who, CPU_COUNT(&mask));
}

int main(int argc, char **argv) {
    check_team_of(2);
    print_cpus("before");
    pid_t child = fork();
    if (child == 0) {
        print_cpus("fork");
        _exit(0);
    }
    await_success(child);

    /* The argument is a shell command that prints its own count. */
    dprintf(1, "spawn ");
    CHECK(posix_spawnp(&child, "sh", NULL, NULL, (char *[]){"sh", "-c", argv[1], NULL}, environ) == 0);
    await_success(child);
    dprintf(1, "vfork ");
    if ((child = vfork()) == 0) _exit(execlp("sh", "sh", "-c", argv[1], NULL));
    await_success(child);
    dprintf(1, "worker ");
#pragma omp parallel num_threads(2)
#pragma omp masked filter(1)
    CHECK(system(argv[1]) == 0);
    print_cpus("after");
}
