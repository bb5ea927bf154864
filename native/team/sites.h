// Recognises, by their names, the regions that need more care or less. A stripped or replaced file identifies nothing.
#pragma once

#include "loader/loader.h"

// In a client's notes: it refers to PyTorch's thread pool, so it may hold such regions.
#define CLIENT_USES_PYTORCH ((uint64_t)1 << 63)

enum site_kind {
    SITE_ORDINARY,
    // Its own contract lets any thread run any chunk. That is PyTorch's at::parallel_for, whose regions the compiler
    // names after at::internal::invoke_parallel. They have no barrier, and set up and restore their thread-local state
    // for each chunk. oneDNN's and MKL's regions in the same file have other names.
    SITE_MOVABLE,
    // Its members may wait for each other without calling the runtime, as in the LU and QR of MKL's LAPACK.
    SITE_POLLS,
};

bool image_uses_pytorch(const struct image *image);

// Reads the symbol table of the client's file, the first time that it is asked about a region.
enum site_kind site_kind(const struct client *client, const void *code);
