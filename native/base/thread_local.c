#include "base/thread_local.h"

#include <pthread.h>

_Atomic bool thread_locals_are_static;

#ifndef unspin_observer_EXPORTS

struct tls_index {
    unsigned long module, offset;
};

void *__real___tls_get_addr(const struct tls_index *), *__wrap___tls_get_addr(const struct tls_index *);

static _Atomic intptr_t block_offset; // from the thread pointer, once a static block has been found
static pthread_key_t block_key;       // holds each thread's block otherwise
static _Atomic bool has_key;

void thread_locals_start(bool is_static) {
    thread_locals_are_static = is_static;
    has_key = !is_static && pthread_key_create(&block_key, NULL) == 0;
}

bool thread_locals_swap(void *expected, void *block) {
    return has_key && pthread_getspecific(block_key) == expected && pthread_setspecific(block_key, block) == 0;
}

// Older compilers call with a stack that is not aligned.
#if defined(__x86_64__)
__attribute__((force_align_arg_pointer))
#endif
__attribute__((noinline)) static void *
find_block(const struct tls_index *index) {
    bool uses_key = has_key;
    char *block = uses_key ? pthread_getspecific(block_key) : NULL;
    if (likely(block)) return block + index->offset;
    block = (char *)__real___tls_get_addr(index) - index->offset;
    if (uses_key) pthread_setspecific(block_key, block);
    if (thread_locals_are_static) block_offset = block - thread_pointer();
    return block + index->offset;
}

void *__wrap___tls_get_addr(const struct tls_index *index) {
    intptr_t offset = atomic_load_explicit(&block_offset, memory_order_relaxed);
    return likely(offset) ? thread_pointer() + offset + index->offset : find_block(index);
}

#endif
