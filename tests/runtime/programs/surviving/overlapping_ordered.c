/* With nowait, members are in several ordered loops at once. libgomp sometimes loses the order here. */
#include "../check.h"

#define LOOPS 200

int main(void) {
    int turns[LOOPS] = {0};
#pragma omp parallel num_threads(5)
    for (int loop = 0; loop < LOOPS; loop++) {
        omp_set_schedule(1 + loop % 3, loop % 4);
#pragma omp for ordered schedule(runtime) nowait
        for (int i = 0; i < loop % 17; i++) {
#pragma omp ordered
            CHECK(turns[loop]++ == i);
        }
    }
    for (int loop = 0; loop < LOOPS; loop++) CHECK(turns[loop] == loop % 17);
    puts("done");
}
