// The libraries of the catalog that read OMP_NUM_THREADS, and can load without an OpenMP runtime.
#pragma once

#include "base/tables.h"
#include "loader/image.h"

#include <string.h>

struct known_pool {
    const char *name_part; // of its file
    const char *export;    // which it has under any name, or null
    enum { OPENMP_COUNT, OPENBLAS_COUNT, OTHER_COUNT } count_kind;
    bool reads_at_load;
};

static inline const struct known_pool *known_pool_of(const struct image *image) {
    static const struct known_pool pools[] = {KNOWN_POOLS};
    for (const struct known_pool *pool = pools; pool < pools + COUNT_OF(pools); pool++)
        if (strstr(image_file_name(image), pool->name_part) || (pool->export && image_find(image, pool->export, NULL)))
            return pool;
    return NULL;
}

// What the library with this file maps for each of its threads, or 0.
static inline uint64_t thread_buffer_bytes(const char *file) {
    static const struct {
        const char *name_part;
        uint64_t mebibytes;
    } buffers[] = {THREAD_BUFFERS};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        if (strstr(file, buffers[i].name_part)) return buffers[i].mebibytes << 20;
    return 0;
}
