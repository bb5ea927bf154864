// For R's .C: the counts of the OpenMP runtime and the OpenBLAS that R has loaded, and how many CPUs it may use.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp.h>
#include <sched.h>

void sizes(int *found) {
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    found[0] = omp_get_max_threads();
    found[1] = ((int (*)(void))dlsym(RTLD_DEFAULT, "openblas_get_num_threads"))();
    found[2] = CPU_COUNT(&mask);
}

void set_openmp(int *count) { omp_set_num_threads(*count); }
