/* Has a data race, a use after free and a signed overflow: each sanitizer must find its own. */
#include "../check.h"
#include <limits.h>

int main(void) {
    volatile int largest = INT_MAX, *volatile memory = malloc(sizeof *memory);
#pragma omp parallel num_threads(2)
    {
        usleep(20000 * omp_get_thread_num());
        *memory = 1;
        usleep(40000);
    }
    free((void *)memory);
    printf("%d\n", largest + (*memory | 1) % 2 + 2);
}
