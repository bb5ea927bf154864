#include "sizing/defaults.h"
#include "sizing/address_space.h"
#include "sizing/budget.h"
#include "sizing/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MARKER "UNSPIN_DEFAULTED"

void drop_inherited_defaults(void) {
    // An entry whose value has changed since is somebody's own choice, and does not match.
    for (const char *choice = get_variable(MARKER); choice && *choice; choice += strspn(choice, ";")) {
        size_t length = strcspn(choice, ";");
        remove_entry(choice, length);
        choice += length;
    }
    remove_variable(MARKER);
}

static void add_default(const char *name, const char *value) {
    const char *earlier = get_variable(MARKER);
    char *marks;
    if (asprintf(&marks, "%s%s%s=%s", earlier ? earlier : "", earlier ? ";" : "", name, value) < 0) return;
    put_variable(MARKER, marks);
    put_variable(name, value);
    free(marks);
}

static unsigned given_count;

// Every library ranks this variable below its own, so those still win.
static void give_count(unsigned count) {
    given_count = count;
    char value[16];
    snprintf(value, sizeof value, "%u", count);
    add_default("OMP_NUM_THREADS", value);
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
    if (!fitting || parse_count(get_variable("UNSPIN_THREADS"))) return;
    const char *present = get_variable("OMP_NUM_THREADS");
    if (present && *present && (!given_count || parse_count(present) != given_count)) return;
    cpu_mask allowed;
    get_affinity(&allowed);
    if (fitting < (given_count ? given_count : mask_count(&allowed))) give_count(fitting);
}

static void set_first_default(void) {
    claim_share();
    pin_unnumbered_worker();
    // Left to itself MKL takes no more threads than there are cores. The answer has to be the same on large machines.
    if (parse_count(get_variable("UNSPIN_THREADS")) && !get_variable("MKL_DYNAMIC"))
        add_default("MKL_DYNAMIC", "FALSE");
    const char *own = get_variable("OMP_NUM_THREADS");
    if (own && *own) return;
    cpu_mask allowed;
    get_affinity(&allowed);
    unsigned count = (unsigned)unspin_budget();
    if (!parse_count(get_variable("UNSPIN_THREADS")) && count >= mask_count(&allowed)) return;
    give_count(count);
}

void size_pools_of(const struct image *image) {
    static bool sized;
    if (!is_pool_library(image) || counts_are_kept()) return;
    fit_pool_of(image);
    if (sized) {
        lower_default_to_fit();
    } else {
        sized = true;
        set_first_default();
    }
}
