/* Has a data race, a use after free and a signed overflow: each sanitizer must find its own. */
#include "../check.h"
#include <limits.h>

/* Relaxed, so that ThreadSanitizer sees no order between the members. */
static void await_steps(int *steps, int least) {
    while (__atomic_load_n(steps, __ATOMIC_RELAXED) < least) usleep(100);
}

int main(void) {
    int steps = 0;
    volatile int largest = INT_MAX, *volatile memory = malloc(sizeof *memory);
#pragma omp parallel num_threads(2)
    {
        /* Neither is in the runtime, whose atomics could order the writes, until both have written. */
        count(&steps);
        await_steps(&steps, 2 + omp_get_thread_num());
        *memory = 1;
        count(&steps);
        await_steps(&steps, 4);
    }
    free((void *)memory);
    printf("%d\n", largest + (*memory | 1) % 2 + 2);
}
