/* Pausing gives up a caller's workers, fails inside a region, and leaves the runtime usable. */
#include "../process.h"

int main(void) {
    check_team_of(1);
    check_team_of(6);
    long with_workers = status_number("Threads");
#pragma omp parallel num_threads(6)
    CHECK(omp_pause_resource_all(omp_pause_soft) != 0);
    printf("%d\n", omp_pause_resource_all(omp_pause_soft));
    await_at_most_threads(with_workers - 5);
    check_team_of(6);
    printf("%d\n", omp_pause_resource(omp_pause_hard, omp_get_initial_device()));
    await_at_most_threads(with_workers - 5);
    check_team_of(3);
}
