/* Barriers hold every member and publish its writes, whether the wait is short or long. */
#include "../check.h"
#include <sched.h>

static void phases(int size, int rounds) {
    int phase[MAX_TEAM];
#pragma omp parallel num_threads(size)
    for (int round = 0, member = omp_get_thread_num(); round < rounds; round++) {
        /* Delays from nothing to 2 ms catch the others spinning, yielding and asleep. */
        if (round % 16 == 0 && round / 16 % size == member) usleep(1 << round / 16 % 12);
        phase[member] = round;
#pragma omp barrier
        for (int other = 0; other < size; other++) CHECK(phase[other] == round);
#pragma omp barrier
    }
    printf("%d members, %d rounds\n", size, phase[size - 1] + 1);
}

/* OpenBLAS and oneDNN wait for each other like this, with no call that a runtime could see. */
static void private_barrier(void) {
    for (int round = 0; round < 20; round++) {
        int arrived = 0;
#pragma omp parallel
        {
            count(&arrived);
            while (__atomic_load_n(&arrived, __ATOMIC_RELAXED) < omp_get_num_threads()) sched_yield();
        }
    }
}

static void regions_after_pauses(void) {
    for (int pause = 1; pause < 5000; pause += 1 + pause / 3) {
        check_team_of(3);
        usleep(pause);
    }
}

int main(void) {
#pragma omp barrier
    phases(omp_get_max_threads(), 400);
    int sizes[] = {1, 2, 4, 5, 8, 9, 16, 17, 33, 70};
    for (int i = 0; i < LENGTH(sizes); i++) phases(sizes[i], 20);
    private_barrier();
    regions_after_pauses();
}
