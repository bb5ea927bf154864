/* What gcc 13 added to tasks. */
#include "../check.h"

int main(void) {
    int first = 0, second = 0, may_end = 0, members = 0;
    CHECK(!omp_in_explicit_task());
#pragma omp parallel num_threads(3)
#pragma omp single
    {
        CHECK(!omp_in_explicit_task());
#pragma omp task depend(out : first)
        {
            CHECK(omp_in_explicit_task());
#pragma omp parallel
            CHECK(!omp_in_explicit_task());
            await_flag(&may_end);
            usleep(2000);
            first = 1;
        }
        /* This joins the two chains without holding up the task that says it. */
#pragma omp taskwait depend(in : first) depend(out : second) nowait
        raise_flag(&may_end);
        for (int i = 0; i < 4; i++) {
#pragma omp task depend(inoutset : second)
            CHECK(first == 1 && count(&members) < 4);
        }
#pragma omp task depend(inout : omp_all_memory)
        second = members;
    }
    printf("%d\n", second);
}
