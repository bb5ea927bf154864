// Starts a region through each entry point, and prints what each computed.
#include <omp.h>
#include <stdio.h>

#define EIGHT(X, p) X(p##0) X(p##1) X(p##2) X(p##3) X(p##4) X(p##5) X(p##6) X(p##7)
#define FORTY(X) EIGHT(X, a) EIGHT(X, b) EIGHT(X, c) EIGHT(X, d) EIGHT(X, e)
#define DECLARE(name) volatile long name = ++next;
#define WEIGH(name) sum = (sum * 31 + name) % 1000003;
#define PRAGMA(text) _Pragma(#text)
#define LOOP(clause)                                                                                                   \
    PRAGMA(omp parallel for clause)                                                                                    \
    for (long i = 0; i < 300; i++) cells[i] += i;

static long cells[300];

static void one_round(long *totals) {
    LOOP(schedule(static))
    LOOP(schedule(dynamic, 7))
    LOOP(schedule(guided, 3))
    LOOP(schedule(runtime))
    LOOP(schedule(monotonic : dynamic))
    LOOP(schedule(monotonic : guided))
    LOOP(schedule(monotonic : runtime))
    LOOP(schedule(nonmonotonic
                  : runtime))
#pragma omp parallel sections
    {
#pragma omp section
        totals[0] += 1;
#pragma omp section
        totals[1] += 2;
    }
    long tasks = 0;
#pragma omp parallel reduction(task, + : tasks)
#pragma omp single
    for (int i = 0; i < 10; i++) {
#pragma omp task in_reduction(+ : tasks)
        tasks += i;
    }
    totals[2] += tasks;

    long next = 0;
    FORTY(DECLARE)
#pragma omp parallel num_threads(4)
    {
        long sum = omp_get_thread_num();
        FORTY(WEIGH)
#pragma omp parallel
#pragma omp atomic
        totals[3] += sum;
    }
}

int main(void) {
    long totals[4] = {0}, sum = 0;
    for (int round = 0; round < 40; round++) one_round(totals);
    for (int i = 0; i < 300; i++) sum += cells[i];
    printf("%ld %ld %ld %ld %ld\n", sum, totals[0], totals[1], totals[2], totals[3]);
}
