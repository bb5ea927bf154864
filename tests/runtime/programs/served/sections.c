/* Sections, single and copyprivate. */
#include "../check.h"

static int runs[5], singles;

static void share_work(int round) {
#pragma omp sections
    {
        runs[0]++;
#pragma omp section
        runs[1]++;
#pragma omp section
        runs[2]++;
    }
    CHECK(runs[0] == round + 1 && runs[1] == round + 1 && runs[2] == round + 1);
#pragma omp sections nowait
    {
        runs[3]++;
#pragma omp section
        runs[4]++;
    }
#pragma omp single
    singles++;
    CHECK(singles == round + 1);
    long value = -1;
    char text[40] = "";
#pragma omp single copyprivate(value, text)
    value = snprintf(text, sizeof text, "round %d", round) + round;
    CHECK(value == (long)strlen(text) + round && atoi(text + 6) == round);
}

/* Legal only because both sections run at once on a team of two. */
static void producer_and_consumer(void) {
    int ready = 0, taken = 0, last = 0;
#pragma omp parallel sections num_threads(2) lastprivate(last)
    {
        {
            await_flag(&ready);
            raise_flag(&taken);
        }
#pragma omp section
        {
            raise_flag(&ready);
            await_flag(&taken);
            last = 2;
        }
    }
    printf("last section %d\n", last);
}

int main(void) {
#pragma omp parallel
    for (int round = 0; round < 100; round++) share_work(round);
    for (int round = 100; round < 120; round++) {
#pragma omp parallel num_threads(1 + round % 4)
        share_work(round);
    }
    share_work(120);
    printf("%d %d %d singles %d\n", runs[0], runs[3], runs[4], singles);
    producer_and_consumer();
}
