/* Imports nothing of OpenMP, and finds the member's number at run time. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

void share_work(int *sum) {
    const char *library = getenv("LOOK_IN"), *version = getenv("LOOK_FOR_VERSION"), *name = "omp_get_thread_num";
    void *handle = !strcmp(library, "default") ? RTLD_DEFAULT
                   : !strcmp(library, "next")  ? RTLD_NEXT
                                               : dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    int (*number)(void) = version ? dlvsym(handle, name, version) : dlsym(handle, name);
    __atomic_fetch_add(sum, number ? 1 << number() : 1000, __ATOMIC_RELAXED);
}
