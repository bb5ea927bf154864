// The table of fixed size from which each call of OpenBLAS, and each thread of its pool, takes a buffer.
#pragma once

#include "libraries/libraries.h"

#include <stdlib.h>
#include <string.h>

enum { FOR_THE_POOL = 2 }; // the argument of blas_memory_alloc; calls give 0 or 1

struct buffer_table {
    int places;       // 0 where it has no end, its size is unknown, or we would not see buffers come and go
    int most_threads; // of the pool
};

// Call once the copy has its detours. Its constructors need not have run.
static inline struct buffer_table buffer_table_of(const struct copy *copy) {
    static const char *const names[] = {"openblas_get_config", "openblas_get_config64_", "openblas_get_config_64",
                                        "scipy_openblas_get_config", "scipy_openblas_get_config64_"};
    static const char key[] = "MAX_THREADS=";
    if (!(copy->detoured_roles & TAKES_BUFFER) || !(copy->detoured_roles & RETURNS_BUFFER))
        return (struct buffer_table){0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *(*get_config)(void) = (const char *(*)(void))image_find(&copy->image, names[i], NULL);
        const char *config = get_config ? get_config() : "", *most = strstr(config, key);
        // With USE_TLS each thread has a table of its own.
        if (!most || strstr(config, "USE_TLS")) continue;
        int threads = (int)smaller(strtoul(most + strlen(key), NULL, 10), MAX_CPUS);
        return (struct buffer_table){(int)larger(50, 2 * threads), threads}; // NUM_BUFFERS, in common.h
    }
    return (struct buffer_table){0};
}
