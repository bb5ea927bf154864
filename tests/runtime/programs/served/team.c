/* Team sizes, member numbers and the threads behind them. */
#include "../check.h"

static void describe(const char *where) {
    printf("%s: member %d of %d, in parallel %d, level %d, active level %d, final %d\n", where, omp_get_thread_num(),
           omp_get_num_threads(), omp_in_parallel(), omp_get_level(), omp_get_active_level(), omp_in_final());
}

static int (*volatile saved_pointer)(void) = omp_get_thread_num;

static void members_keep_their_threads(void) {
    pthread_t threads[MAX_TEAM] = {pthread_self()};
    for (int round = 0; round < 50; round++) {
#pragma omp parallel
        {
            int member = saved_pointer();
            if (round == 0 && member > 0) threads[member] = pthread_self();
            CHECK(pthread_equal(threads[member], pthread_self()));
#pragma omp barrier
            for (int other = 0; other < member; other++) CHECK(!pthread_equal(threads[other], threads[member]));
        }
    }
}

int main(int argc, char **argv) {
    describe("before");
#pragma omp parallel
#pragma omp master
    describe("default team");
#pragma omp parallel if (argc > 100)
    describe("false if clause");
#pragma omp parallel num_threads(1)
    describe("team of one");
#pragma omp parallel num_threads(5)
#pragma omp masked filter(4)
    describe("last of five");
    describe("after");

    members_keep_their_threads();
    int sizes[] = {2, 9, 1, 3, 17, 2, 65, 4};
    for (int i = 0; i < LENGTH(sizes); i++) check_team_of(sizes[i]);

    double before = omp_get_wtime();
    printf("%d processors, limit %d\n", omp_get_num_procs(), omp_get_thread_limit());
    CHECK(omp_get_wtime() >= before && omp_get_wtick() > 0);
}
