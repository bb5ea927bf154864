/* Stands in for a later libgomp: an entry point that we cannot know, which reads the real runtime's own team. */
#include <dlfcn.h>

int GOMP_future_thread_num(void) {
    return ((int (*)(void))dlsym(dlopen("libgomp.so.1", RTLD_LAZY), "omp_get_thread_num"))();
}
