// Makes the runtime's thread-locals quick to reach without static TLS.
//
// Loaded by dlopen, the library must take none: there is little, and each copy of libgomp needs some. So the compiler's
// code calls __tls_get_addr, which before glibc 2.39 can stay slow for good once another library has loaded. The linker
// sends those calls here instead.
#pragma once

#include "base/system.h"

// Call once, before the library starts a thread. A preloaded library's block is static whatever its code says.
void thread_locals_start(bool is_static);

// Gives the calling thread another block, if its own is `expected`: null for none yet. False where blocks are static.
bool thread_locals_swap(void *expected, void *block);

extern _Atomic bool thread_locals_are_static;

static inline char *thread_pointer(void) {
    char *pointer;
#if defined(__x86_64__)
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
    __asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
    return pointer;
}

// For a variable on the hottest paths: `name##_address()` makes no call where the block is static.
#define DECLARE_QUICK_THREAD_LOCAL(type, name)                                                                         \
    extern _Atomic intptr_t name##_offset __attribute__((visibility("hidden")));                                       \
    type *name##_find(void) __attribute__((const));                                                                    \
    static inline type *name##_address(void) {                                                                         \
        intptr_t offset = atomic_load_explicit(&name##_offset, memory_order_relaxed);                                  \
        return likely(offset) ? (type *)(thread_pointer() + offset) : name##_find();                                   \
    }

#define DEFINE_QUICK_THREAD_LOCAL(type, name)                                                                          \
    _Atomic intptr_t name##_offset;                                                                                    \
    type *name##_find(void) {                                                                                          \
        static THREAD_LOCAL type variable;                                                                             \
        if (thread_locals_are_static) name##_offset = (char *)&variable - thread_pointer();                            \
        return &variable;                                                                                              \
    }
