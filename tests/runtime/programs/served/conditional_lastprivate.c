/* Sections and loops that ask the runtime for shared memory. */
#include "../check.h"

static int last;
unsigned long long size = 50;

static void share_work(void) {
#pragma omp sections lastprivate(conditional : last)
    {
        last = 1;
#pragma omp section
        if (size == 0) last = 2;
    }
#pragma omp single
    printf("%d\n", last);
#pragma omp for lastprivate(conditional : last) schedule(dynamic)
    for (unsigned long long i = 0; i < size; i++)
        if (i % 9 == 0) last = i;
}

int main(void) {
#pragma omp parallel
    share_work();
    printf("%d\n", last);
}
