/* Without OMP_CANCELLATION nothing is cancelled, and the barriers of a region that could be are barriers still. */
#include "../check.h"

int main(void) {
    int iterations = 0, sections = 0, members = 0, tasks = 0;
    CHECK(!omp_get_cancellation());
#pragma omp parallel
    {
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 100; i++) {
#pragma omp cancel for if (i == 0)
#pragma omp cancellation point for
            if (i == 99) usleep(1000);
            count(&iterations);
        }
        CHECK(iterations == 100);
#pragma omp sections
        {
#pragma omp section
            {
#pragma omp cancel sections
                usleep(1000);
                sections++;
            }
        }
        CHECK(sections == 1);
#pragma omp cancel parallel
        count(&members);
#pragma omp barrier
        CHECK(members == omp_get_num_threads());
#pragma omp taskgroup
#pragma omp task
        {
#pragma omp cancel taskgroup
            count(&tasks);
        }
    }
    printf("%d members, %d tasks\n", members, tasks);
}
