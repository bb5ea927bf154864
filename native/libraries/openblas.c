#include "base/tables.h"
#include "libraries/libraries.h"

#include <string.h>

// The extended precisions, q and x, are a third of the code and no standard BLAS or LAPACK function reaches them.
static const struct routine routines[] = {
    {"exec_blas_async", WAITS, .forms = SEARCHES}, // for a free worker
    {"exec_blas_async_wait", WAITS, .role = AWAITS_JOBS},
    {"exec_blas", MAY_WAIT, .role = RUNS_JOBS},
    {"blas_thread_init", WAITS_IN_OWN_POOL, .role = STARTS_POOL}, // the idle wait
    {"blas_thread_shutdown*", NEVER_WAITS, .role = STOPS_POOL},
    {"*goto_set_num_threads*", NEVER_WAITS, .role = USES_POOL},
    {"blas_memory_alloc", MAY_WAIT, .role = TAKES_BUFFER},
    {"blas_memory_free", NEVER_WAITS, .role = RETURNS_BUFFER},
    {"[sdczb]*mm_thread_??", WAITS, .role = USES_POOL},
    {"[cz]*mm3m_thread_??", WAITS, .role = USES_POOL},
    {"[sdcz]*rk_thread_??", WAITS, .role = USES_POOL},
    {"[sdcz]getrf_parallel", WAITS_IN_OWN_POOL, .role = USES_POOL},
    {"[sdcz]potrf_?_parallel", .need = MAY_WAIT},
    {0},
};

// It has 30,000 names.
static bool may_match(const char *name) {
    return name[0] == 'b' || name[0] == 'e' || strstr(name, "_thread") || strstr(name, "_parallel");
}

const struct description openblas = {
    .name = "openblas",
    // Not "openblas" alone: other libraries' names hold it, and so do the wrappers that lead to the real one.
    .file_names = (const char *const[]){OPENBLAS_FILES, NULL},
    .key_routine = "exec_blas",
    .routines = routines,
    .may_match = may_match,
    .pool_routine = "exec_blas_async",
    .needed_roles = RUNS_JOBS | STOPS_POOL,
    .key_role = RUNS_JOBS,
};
