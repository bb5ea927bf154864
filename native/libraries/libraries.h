// The open-source libraries whose waits unspin redirects. A new one is a description here, and its line in libraries.c.
#pragma once

#include "spin/copies.h"

extern const struct description openblas, blis, ggml, onnx_runtime;

enum openblas_role {
    RUNS_JOBS = 1,    // exec_blas
    USES_POOL = 2,    // and holds a lock, or has jobs under way, outside exec_blas
    STARTS_POOL = 4,  // at load, and again after each fork
    STOPS_POOL = 8,   // at exit, and before each fork
    AWAITS_JOBS = 16, // exec_blas_async_wait
    TAKES_BUFFER = 32,
    RETURNS_BUFFER = 64,
};

enum ggml_role {
    COMPUTES_GRAPH = 128,
    CALLS_PROGRAM = 256, // for an operation of the program's own
};

static inline bool is_in_openblas(const void *address) {
    const struct copy *copy = copy_at(address);
    return copy && copy->description == &openblas;
}
