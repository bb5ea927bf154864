/* Run with OMP_CANCELLATION=true: members that wait for a cancellation are released. */
#include "../check.h"

int main(void) {
    int escaped = 0;
    CHECK(omp_get_cancellation());
#pragma omp parallel num_threads(3)
    {
        /* LLVM 14 aborts when a loop that steals work is cancelled. */
#pragma omp for schedule(monotonic : dynamic)
        for (int i = 0; i < 100; i++) {
#pragma omp cancel for if (i == 0)
            while (usleep(100) == 0) {
#pragma omp cancellation point for
            }
        }
#pragma omp sections
        {
#pragma omp section
            {
#pragma omp cancel sections
                count(&escaped);
            }
        }
    }
    /* In a region of its own: LLVM's runtime keeps one request for a team, and can lose one that follows another. */
#pragma omp parallel num_threads(3)
    {
#pragma omp cancel parallel if (omp_get_thread_num() == 1)
#pragma omp barrier
        count(&escaped);
    }
    printf("%d escaped\n", escaped);
    check_team_of(3);
}
