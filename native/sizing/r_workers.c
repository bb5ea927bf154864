#include "sizing/r_workers.h"
#include "handover/variables.h"
#include "sizing/budget.h"
#include "sizing/defaults.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void *r_value;

// R_CallMethodDef, of R's public interface. A list of them ends with a null name.
struct routine {
    const char *name;
    r_value (*function)(r_value);
    int argument_count;
};

// The count is a local variable of the nearest caller that starts workers. A worker's own stack holds that caller too,
// so a plain mcparallel inside one counts as another of them.
static const char count_workers[] =
    "tryCatch((function() {"
    "  counts <- c(mclapply = 'cores', pvec = 'cores', makeForkCluster = 'nnodes');"
    "  starters <- mget(names(counts), asNamespace('parallel'));"
    "  callers <- lapply(seq_len(sys.nframe()), sys.function);"
    "  kinds <- vapply(callers, function(caller) Position(function(each) identical(each, caller), starters), 0L);"
    "  frame <- max(0L, which(!is.na(kinds)));"
    "  if (frame) as.integer(get(counts[[kinds[frame]]], sys.frame(frame), inherits = FALSE)) else 0L"
    "})(), error = function(error) 0L)";

static int (*register_routines)(void *, const void *, const struct routine *, const void *, const void *);
static r_value (*own_fork)(r_value);

static void *find(const char *name) {
    void *address = dlsym(RTLD_DEFAULT, name);
    if (!address) dlerror();
    return address;
}

static int workers_wanted(void) {
    r_value (*evaluate)(const char *, r_value) = find("R_ParseEvalString"), *base = find("R_BaseEnv");
    int (*as_integer)(r_value) = find("Rf_asInteger");
    return evaluate && base && as_integer ? as_integer(evaluate(count_workers, *base)) : 0;
}

static void resize_openmp(unsigned before, unsigned count) {
    int (*get)(void) = find("omp_get_max_threads");
    void (*put)(int) = find("omp_set_num_threads");
    if (get && put && get() == (int)before) put((int)count);
}

// The fork has stopped its threads. Its setter would start them all again, in every worker, whether it needs them or
// not.
static void resize_openblas(unsigned before, unsigned count) {
    int *is_running = find("blas_server_avail"), *used = find("blas_cpu_number"), *started = find("blas_num_threads");
    const char *(*get_config)(void) = find("openblas_get_config");
    if (!is_running || !used || !started || !get_config || *is_running || has_openblas_count()) return;
    const char *ceiling = strstr(get_config(), "MAX_THREADS=");
    if (ceiling) before = tighter(before, (unsigned)atoi(strchr(ceiling, '=') + 1));
    if (*used == (int)before && count < before) *used = *started = (int)count;
}

static r_value fork_worker(r_value argument) {
    // Before the fork, since its result is not protected from R's collector.
    int workers = counts_are_kept() ? 0 : workers_wanted();
    pid_t parent = getpid();
    r_value result = own_fork(argument);
    if (workers < 1 || getpid() == parent) return result;
    struct counts before = own_counts();
    bool is_default = default_count();
    become_worker((unsigned)workers);
    struct counts counts = own_counts();
    if (is_default && counts.openmp < before.openmp) {
        give_count(counts.openmp);
        resize_openmp(before.openmp, counts.openmp);
    }
    if (is_default) resize_openblas(before.openblas, counts.openblas);
    return result;
}

static int register_with_our_fork(void *library, const void *c, const struct routine *calls, const void *fortran,
                                  const void *external) {
    size_t count = 0;
    while (calls && calls[count].name) count++;
    struct routine *changed = allocate((count + 1) * sizeof *changed);
    for (size_t i = 0; i < count; i++) {
        changed[i] = calls[i];
        if (strcmp(calls[i].name, "mc_fork") || calls[i].argument_count != 1) continue;
        own_fork = calls[i].function;
        changed[i].function = fork_worker;
    }
    int result = register_routines(library, c, calls ? changed : NULL, fortran, external);
    free(changed); // R has made its own copy
    return result;
}

void watch_if_r(const struct image *image) {
    if (!register_routines) register_routines = image_find(image, "R_registerRoutines", NULL);
    if (!register_routines || !image_find(image, "R_init_parallel", NULL) || counts_are_kept()) return;
    image_rewrite_import(image, "R_registerRoutines", register_with_our_fork);
}
