/* Each generation uses its pool, forks twice, and uses its pool again. On libgomp the first child hangs. */
#include "../check.h"

static void generation(int depth) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    check_team_of(2);
    check_team_of(2 + depth);
    for (int i = 0; depth < 4 && i < 2; i++) {
        omp_set_num_threads(5 + depth);
        pid_t child = fork();
        if (child == 0) {
            CHECK(omp_get_max_threads() == 5 + depth);
            generation(depth + 1);
            exit(0);
        }
        await_success(child);
        check_team_of(3);
    }
}

static void *from_a_thread(void *unused) {
    check_team_of(3);
    pid_t child = fork();
    if (child == 0) return NULL; /* the child's only thread ends, with a pool that it never had */
    await_success(child);
    return NULL;
}

int main(void) {
    generation(0);
    pthread_join(start_thread(from_a_thread, NULL), NULL);
    puts("done");
}
