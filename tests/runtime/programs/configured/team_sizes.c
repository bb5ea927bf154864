/* Prints the team sizes that the environment gives, three levels deep. One member nests, so nothing races. */
#include "../check.h"

static void descend(int depth, int request) {
    printf("level %d: team %d, next %d, limit %d, levels %d, dynamic %d\n", omp_get_level(), omp_get_num_threads(),
           omp_get_max_threads(), omp_get_thread_limit(), omp_get_max_active_levels(), omp_get_dynamic());
    if (depth == 0) return;
    if (request) {
#pragma omp parallel num_threads(request)
        if (omp_get_thread_num() == omp_get_num_threads() - 1) descend(depth - 1, request);
    } else {
#pragma omp parallel
        if (omp_get_thread_num() == omp_get_num_threads() - 1) descend(depth - 1, request);
    }
}

int main(void) {
    descend(3, 0);
    descend(3, 3);
    omp_set_num_threads(5);
    descend(3, 0);
}
