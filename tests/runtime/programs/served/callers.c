/* Several threads start regions at once, each with a count of its own. */
#include "../check.h"

static void *call(void *argument) {
    int size = (long)argument;
    omp_set_num_threads(size);
    for (int round = 0; round < 60; round++) {
        CHECK(omp_get_max_threads() == size && !omp_in_parallel());
        check_team_of(size);
    }
    return NULL;
}

int main(void) {
    pthread_t callers[4];
    for (long i = 0; i < LENGTH(callers); i++) callers[i] = start_thread(call, (void *)(i + 1));
        /* A thread that a member starts is outside the member's team. */
#pragma omp parallel num_threads(2)
    pthread_join(start_thread(call, (void *)2), NULL);
    for (int i = 0; i < LENGTH(callers); i++) pthread_join(callers[i], NULL);
    printf("%d\n", omp_get_max_threads());
}
