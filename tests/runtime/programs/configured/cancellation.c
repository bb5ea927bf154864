/* Run with OMP_CANCELLATION=true: members that wait for a cancellation are released. */
#include "../check.h"

/* The canceller skips barriers and loops that the others still come to. */
static void leave_others_behind(int canceller, int barriers_first) {
    int escaped = 0, passed = 0;
#pragma omp parallel num_threads(11)
    {
        for (int i = 0; i < barriers_first; i++) {
#pragma omp barrier
        }
        count(&passed);
#pragma omp cancel parallel if (omp_get_thread_num() == canceller)
        for (int loop = 0; loop < 3; loop++) {
#pragma omp for schedule(monotonic : dynamic) nowait
            for (int i = 0; i < 20; i++) usleep(1);
        }
#pragma omp barrier
        count(&escaped);
    }
    CHECK(!escaped && passed > 0);
}

/* Whether a cancelled member's part counts is left open, but nobody may wait for it. */
static void cancel_a_reduction(int canceller) {
    int sum = 0;
#pragma omp parallel num_threads(7) reduction(+ : sum)
    {
#pragma omp cancel parallel if (omp_get_thread_num() == canceller)
        sum++;
    }
    CHECK(canceller < 0 ? sum == 7 : sum < 7);
}

static void cancel_tasks(void) {
    int ran = 0, ran_later = 0, running = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
    {
#pragma omp taskgroup
        {
#pragma omp task
            {
                raise_flag(&running);
                while (usleep(100) == 0) {
#pragma omp cancellation point taskgroup
                }
            }
#pragma omp task depend(out : ran)
            {
                await_flag(&running);
#pragma omp cancel taskgroup
            }
#pragma omp task depend(in : ran)
            count(&ran);
        }
#pragma omp task
        count(&ran_later);
    }
    printf("%d cancelled tasks ran, and %d later\n", ran, ran_later);
}

#ifndef __clang__ /* LLVM's runtime leaves the region too, where it could be cancelled */
static void cancel_one_loop_of_two(void) {
    int iterations = 0;
#pragma omp parallel num_threads(3)
    for (int round = 0; round < 2; round++) {
#pragma omp cancel parallel if (round == 5)
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 30; i++) {
#pragma omp cancel for if (round == 0)
            count(&iterations);
        }
    }
    CHECK(iterations == 30);
}
#else
static void cancel_one_loop_of_two(void) {}
#endif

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
    cancel_one_loop_of_two();
    cancel_tasks();
    for (int canceller = 6; canceller >= -1; canceller--) cancel_a_reduction(canceller);
    for (int round = 0; round < 22; round++) leave_others_behind(round % 11, round % 3);
    check_team_of(3);
}
