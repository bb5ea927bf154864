#include "sizing/defaults.h"
#include "sizing/address_space.h"
#include "sizing/budget.h"
#include "sizing/environment.h"
#include "sizing/precedence.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARKER "UNSPIN_DEFAULTED"

// Removes our defaults: those of one variable, or with NULL all.
static void drop_defaults(const char *name) {
    // An entry whose value has changed since is somebody's own choice, and does not match.
    for (const char *choice = get_variable(MARKER); choice && *choice; choice += strspn(choice, ";")) {
        size_t length = strcspn(choice, ";");
        if (!name || has_name(choice, name)) remove_entry(choice, length);
        choice += length;
    }
}

void drop_inherited_defaults(void) {
    drop_defaults(NULL);
    remove_variable(MARKER);
}

void add_default(const char *name, const char *value) {
    const char *earlier = get_variable(MARKER);
    char *marks;
    if (asprintf(&marks, "%s%s%s=%s", earlier ? earlier : "", earlier ? ";" : "", name, value) < 0) return;
    put_variable(MARKER, marks);
    put_variable(name, value);
    free(marks);
}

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
    if (!is_set("OMP_NUM_THREADS")) return allowed_cpus();
    return count_in("OMP_NUM_THREADS") == given_count ? given_count : 0;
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
    if (is_set("OMP_NUM_THREADS")) return;
    unsigned count = (unsigned)unspin_budget();
    if (count_in("UNSPIN_THREADS") || count < allowed_cpus()) give_count(count);
}

// OpenBLAS's own pool knows nothing of the setting that sized OpenMP, and so needs a count by another name.
static void leave_openmp_to_user(bool has_openblas) {
    drop_defaults("OMP_NUM_THREADS");
    if (!has_openblas) return;
    drop_defaults("OPENBLAS_NUM_THREADS");
    if (has_openblas_count() || is_set("OMP_NUM_THREADS")) return;
    unsigned count = (unsigned)unspin_budget();
    if (count < allowed_cpus()) add_count("OPENBLAS_NUM_THREADS", count);
}

void size_pools_of(const struct image *image) {
    static bool sized, has_openblas;
    if (!is_pool_library(image) || counts_are_kept()) return;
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
    } else if (is_first) {
        set_first_default();
    } else {
        lower_default_to_fit();
    }
}
