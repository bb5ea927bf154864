/* Prints the priorities of queued tasks in the order in which they run, at a taskwait and at the region's end. */
#include "../check.h"

static void queue_tasks(void) {
    for (int i = 0; i < 5; i++) {
        int wanted = (2 * i + 1) % 5, most = omp_get_max_task_priority();
#pragma omp task priority(wanted)
        printf("%d\n", wanted < most ? wanted : most);
    }
}

int main(void) {
#pragma omp parallel num_threads(1)
    {
        queue_tasks();
#pragma omp taskwait
        queue_tasks();
    }
}
