#include "sizing/defaults.h"
#include "handover/variables.h"
#include "loader/known_pools.h"
#include "sizing/address_space.h"
#include "sizing/budget.h"
#include "sizing/precedence.h"
#include "sizing/task_limits.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT "OMP_NUM_THREADS"

// Every library ranks this variable below its own, so those still win.
void give_count(unsigned count) {
    char value[16];
    snprintf(value, sizeof value, "%u", count);
    add_default(COUNT, value);
}

static unsigned allowed_cpus(void) {
    cpu_mask allowed;
    get_pools_mask(&allowed);
    return mask_count(&allowed);
}

static bool is_users_count(void) { return is_set(COUNT) && !get_default(COUNT); }

unsigned default_count(void) {
    if (unspin_yields_openmp() || is_users_count()) return 0;
    return is_set(COUNT) ? count_in(COUNT) : allowed_cpus();
}

bool has_openblas_count(void) {
    static const char *const names[] = {OPENBLAS_OWN_COUNTS};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_set(names[i])) return true;
    return false;
}

// A count that the launcher had to export holds for OpenMP, and is the most for the rest.
static char *answer_with(unsigned count) {
    static THREAD_LOCAL char text[16];
    if (is_users_count()) count = tighter(count, count_in(COUNT));
    if (!is_set(COUNT) && count == allowed_cpus()) return NULL;
    snprintf(text, sizeof text, "%u", count);
    return text;
}

static bool is_ours_to_answer(const char *name) {
    return strcmp(name, COUNT) == 0 && (!is_users_count() || is_exported(COUNT)) && !counts_are_kept();
}

// An OpenMP runtime keeps the count that it has read, and may start those threads at any time.
static _Atomic unsigned promised_to_openmp;

static unsigned if_it_starts(unsigned count) {
    if (count < 2 || count_in("UNSPIN_THREADS")) return count;
    check_that_threads_start(count - 1 + promised_to_openmp);
    return is_out_of_threads() ? 1 : count;
}

static _Atomic bool has_julia;

// Julia starts OpenBLAS on one thread, and then gives it half of the CPUs unless it sees OMP_NUM_THREADS. It cannot
// tell ours from the user's.
static bool is_left_to_us_by_julia(const char *name) {
    bool is_count = strcmp(name, "OPENBLAS_DEFAULT_NUM_THREADS") == 0 || strcmp(name, COUNT) == 0;
    return has_julia && is_count && get_default(COUNT) && !is_set("GOTO_NUM_THREADS");
}

static char *answer_for_julia(void) {
    static THREAD_LOCAL char text[16];
    unsigned count = own_counts().openblas, half = larger(tighter(allowed_cpus(), quota_threads("")) / 2, 1);
    snprintf(text, sizeof text, "%u", counts_are_chosen() ? count : if_it_starts(tighter(count, half)));
    return text;
}

static char *getenv_for_openblas(const char *name) {
    if (is_left_to_us_by_julia(name)) return answer_for_julia();
    if (!is_ours_to_answer(name)) return getenv(name);
    return answer_with(has_openblas_count() ? own_counts().openblas : if_it_starts(own_counts().openblas));
}

static char *getenv_for_others(const char *name) {
    return is_ours_to_answer(name) ? answer_with(if_it_starts(own_counts().other)) : getenv(name);
}

// The runtimes of a process share one set of workers.
static void check_room_for_teams(const struct image *image) {
    if (!image_find(image, "omp_get_max_threads", NULL) || promised_to_openmp || !default_count()) return;
    promised_to_openmp = if_it_starts(own_counts().openmp) - 1;
}

static bool starts_regions(const struct image *image) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);)
        if (strstr(import.name, "GOMP_parallel") || strcmp(import.name, "__kmpc_fork_call") == 0) return true;
    return false;
}

// These read OpenMP's variable for a pool of their own, which does not fold.
static void answer_for_own_pool(const struct image *image, const struct known_pool *pool) {
    if (!pool || pool->count_kind == OPENMP_COUNT || starts_regions(image)) return;
    image_rewrite_import(image, "getenv", pool->count_kind == OPENBLAS_COUNT ? getenv_for_openblas : getenv_for_others);
}

static void set_first_default(void) {
    if (!default_count()) return;
    unsigned count = own_counts().openmp;
    if (counts_are_chosen() || count != allowed_cpus() || is_set(COUNT)) give_count(count);
}

// Each pool that loads leaves less address space and fewer tasks to the next, and a runtime may be one whose teams do
// not fold.
static void lower_default(bool folding_has_ended) {
    if (!folding_has_ended && !threads_in_address_space() && !is_out_of_threads()) return;
    unsigned count = own_counts().openmp;
    if (count < default_count()) give_count(count);
}

// libgomp reads its variables as it loads. A library that is linked into another file may lie beside a later reader.
static bool reads_at_load(const struct image *image, const struct known_pool *pool) {
    if (!image->path[0] || image_find(image, "__kmpc_fork_call", NULL)) return false;
    return (pool && pool->reads_at_load && strstr(image_file_name(image), pool->name_part)) ||
           image_find(image, "GOMP_barrier", NULL);
}

static uintptr_t program_start, program_end;
static bool has_late_reader, is_withdrawn;

void withdraw_counts_before_main(const void *starting) {
    if ((uintptr_t)starting - program_start >= program_end - program_start || has_late_reader) return;
    withdraw_default(COUNT);
    is_withdrawn = true;
}

void size_pools_of(const struct image *image) {
    static bool sized, could_fold;
    if (!image->path[0]) program_start = image->start, program_end = image->end;
    if (strstr(image_file_name(image), JULIA_FILES)) has_julia = true;
    const struct known_pool *pool = known_pool_of(image);
    if (!(pool || image_find(image, "omp_get_max_threads", NULL)) || counts_are_kept()) return;
    has_late_reader |= !reads_at_load(image, pool);
    bool is_first = !sized;
    sized = true;
    answer_for_own_pool(image, pool);
    fit_pool_of(image);
    note_openmp_settings_of(image);
    if (is_first) {
        claim_share();
        pin_unnumbered_worker();
    }
    check_room_for_teams(image);
    if (unspin_yields_openmp()) {
        withdraw_default(COUNT);
    } else if (is_first || is_withdrawn) {
        set_first_default();
    } else {
        lower_default(could_fold && !teams_can_fold());
    }
    could_fold = teams_can_fold();
    is_withdrawn = false;
}

const char *unspin_get_default(const char *name) { return get_default(name); }

void unspin_add_default(const char *name, const char *value) { add_default(name, value); }
