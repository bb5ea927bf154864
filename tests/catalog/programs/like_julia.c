// Loads an OpenBLAS and sizes it as Julia 1.9 to 1.12 do, and returns its count.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>

int blas_threads(const char *path) {
    if (!getenv("OMP_NUM_THREADS")) setenv("OPENBLAS_DEFAULT_NUM_THREADS", "1", 1);
    void *blas = dlopen(path, RTLD_NOW);
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    if (!getenv("OMP_NUM_THREADS")) ((void (*)(int))dlsym(blas, "openblas_set_num_threads"))(CPU_COUNT(&cpus) / 2);
    return ((int (*)(void))dlsym(blas, "openblas_get_num_threads"))();
}
