/* Device calls that wait for tasks. */
#include "../check.h"

/* gcc 16.2 crashes on the directive with a depend clause. */
void GOMP_interop(int, int, void *, int *, char **, int, void *, int, void *, unsigned, void **);

int main(void) {
    int source = 0, copy = 0, block = 0, filled = 0, host = omp_get_initial_device();
    size_t one[] = {1}, zero[] = {0};
#pragma omp parallel num_threads(3)
#pragma omp single
    {
        omp_depend_t after;
#pragma omp depobj(after) depend(in : source)
#define LATER(statement) _Pragma("omp task depend(inout : source)")(usleep(5000), statement)
        LATER(source = 1);
        omp_target_memcpy_async(&copy, &source, sizeof copy, 0, 0, host, host, 1, &after);
        LATER(source = 2);
        omp_target_memcpy_rect_async(&block, &source, sizeof block, 1, one, zero, zero, one, one, host, host, 1, &after);
        LATER(filled = 3);
        omp_target_memset_async(&filled, 0, sizeof filled, host, 1, &after);
        LATER(source = 4);
        GOMP_interop(host, 0, NULL, NULL, NULL, 0, NULL, 0, NULL, 0, (void *[]){(void *)1, 0, &source});
        CHECK(source == 4);
    }
    printf("%d %d %d\n", copy, block, filled);
}
