#include "sizing/defaults.h"
#include "handover/variables.h"
#include "sizing/address_space.h"
#include "sizing/budget.h"
#include "sizing/precedence.h"

#include <stdio.h>
#include <string.h>

static void add_count(const char *name, unsigned count) {
    char value[16];
    snprintf(value, sizeof value, "%u", count);
    add_default(name, value);
}

static unsigned given_count;

// Every library ranks this variable below its own, so those still win.
void give_count(unsigned count) {
    given_count = count;
    add_count("OMP_NUM_THREADS", count);
}

static unsigned allowed_cpus(void) {
    cpu_mask allowed;
    get_affinity(&allowed);
    return mask_count(&allowed);
}

unsigned default_count(void) {
    if (unspin_yields_openmp()) return 0;
    if (!is_set("OMP_NUM_THREADS")) return given_count ? given_count : allowed_cpus();
    return get_default("OMP_NUM_THREADS") ? given_count : 0;
}

bool has_openblas_count(void) {
    return is_set("OPENBLAS_NUM_THREADS") || is_set("OPENBLAS_DEFAULT_NUM_THREADS") || is_set("GOTO_NUM_THREADS");
}

static bool is_pool_library(const struct image *image) {
    static const char *const name_parts[] = {"openblas", "libmkl", "libblis", "libarrow"};
    static const char *const functions[] = {"omp_get_max_threads", "openblas_get_num_threads", "MKL_Get_Max_Threads"};
    for (size_t i = 0; i < COUNT_OF(name_parts); i++)
        if (strstr(image_file_name(image), name_parts[i])) return true;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (image_find(image, functions[i], NULL)) return true;
    return false;
}

// Each pool that loads leaves less address space to the next.
static void lower_default_to_fit(void) {
    unsigned fitting = threads_in_address_space();
    if (fitting && !count_in("UNSPIN_THREADS") && fitting < default_count()) give_count(fitting);
}

static void set_first_default(void) {
    if (!default_count()) return;
    unsigned count = (unsigned)unspin_budget();
    if (count_in("UNSPIN_THREADS") || count < allowed_cpus() || given_count) give_count(count);
}

// OpenBLAS's own pool knows nothing of the setting that sized OpenMP, and so needs a count by another name.
static void leave_openmp_to_user(bool has_openblas) {
    withdraw_default("OMP_NUM_THREADS");
    if (!has_openblas) return;
    withdraw_default("OPENBLAS_NUM_THREADS");
    if (has_openblas_count() || is_set("OMP_NUM_THREADS")) return;
    unsigned count = (unsigned)unspin_budget();
    if (count < allowed_cpus()) add_count("OPENBLAS_NUM_THREADS", count);
}

// libgomp and OpenBLAS read their variables as they load. Others wait for their first call.
static bool reads_at_load(const struct image *image) {
    if (!image->path[0] || image_find(image, "__kmpc_fork_call", NULL)) return false;
    return strstr(image_file_name(image), "openblas") || image_find(image, "GOMP_barrier", NULL);
}

static uintptr_t program_start, program_end;
static bool has_late_reader, is_withdrawn;

void withdraw_counts_before_main(const void *starting) {
    if ((uintptr_t)starting - program_start >= program_end - program_start || has_late_reader) return;
    withdraw_default("OMP_NUM_THREADS");
    withdraw_default("OPENBLAS_NUM_THREADS");
    is_withdrawn = true;
}

void size_pools_of(const struct image *image) {
    static bool sized, has_openblas;
    if (!image->path[0]) program_start = image->start, program_end = image->end;
    if (!is_pool_library(image) || counts_are_kept()) return;
    has_late_reader |= !reads_at_load(image);
    bool is_first = !sized;
    sized = true;
    has_openblas |= strstr(image_file_name(image), "openblas") != NULL;
    fit_pool_of(image);
    note_openmp_settings_of(image);
    if (is_first) {
        claim_share();
        pin_unnumbered_worker();
    }
    if (unspin_yields_openmp()) {
        leave_openmp_to_user(has_openblas);
    } else if (is_first || is_withdrawn) {
        set_first_default();
    } else {
        lower_default_to_fit();
    }
    is_withdrawn = false;
}

const char *unspin_get_default(const char *name) { return get_default(name); }

void unspin_add_default(const char *name, const char *value) {
    // That count is then settled.
    if (strcmp(name, "OMP_NUM_THREADS") == 0) given_count = 0;
    add_default(name, value);
}
