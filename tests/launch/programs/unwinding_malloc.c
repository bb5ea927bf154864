// Stands for a heap profiler, whose malloc must not be called under the lock of dl_iterate_phdr, and reports such calls.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>

void *__libc_malloc(size_t size), *__libc_memalign(size_t alignment, size_t size);

static _Thread_local __attribute__((tls_model("initial-exec"))) int depth;
static _Atomic int walks, calls_under_lock;

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *argument) {
    static __typeof__(dl_iterate_phdr) *real;
    if (!real) real = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    walks++, depth++;
    int result = real(visit, argument);
    depth--;
    return result;
}

void *malloc(size_t size) {
    calls_under_lock += depth > 0;
    return __libc_malloc(size);
}

int posix_memalign(void **memory, size_t alignment, size_t size) {
    calls_under_lock += depth > 0;
    return (*memory = __libc_memalign(alignment, size)) ? 0 : ENOMEM;
}

__attribute__((destructor)) static void report(void) { printf("%d walks, %d under the lock\n", walks, calls_under_lock); }
