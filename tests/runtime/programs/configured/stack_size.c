/* Workers use the megabytes of stack that the argument names, then the smallest worker's stack size is printed. */
#include "../check.h"

static size_t use_stack(size_t bytes) {
    volatile char space[bytes];
    for (size_t i = bytes; i >= 4096; i -= 4096) space[i - 1] = 1;
    pthread_attr_t attributes;
    size_t size;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0 && pthread_attr_getstacksize(&attributes, &size) == 0);
    pthread_attr_destroy(&attributes);
    return size;
}

int main(int argc, char **argv) {
    size_t smallest = -1;
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2) reduction(min : smallest)
#pragma omp parallel num_threads(2) reduction(min : smallest)
    if (omp_get_thread_num() + omp_get_ancestor_thread_num(1) > 0) smallest = use_stack(1 + (atol(argv[1]) << 20));
    printf("%zu\n", smallest);
}
