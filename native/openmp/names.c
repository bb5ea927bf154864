#include "openmp/names.h"

#include <string.h>

static const char *const team_free_functions[] = {
    "omp_get_max_threads",
    "omp_set_num_threads",
    "omp_get_dynamic",
    "omp_set_dynamic",
    "omp_set_nested",
    "omp_get_schedule",
    "omp_set_schedule",
    "omp_get_max_active_levels",
    "omp_set_max_active_levels",
    "omp_get_supported_active_levels",
    "omp_get_thread_limit",
    "omp_get_num_procs",
    "omp_get_wtime",
    "omp_get_wtick",
    "omp_get_cancellation",
    "omp_get_max_task_priority",
    "omp_get_num_places",
    "omp_get_place_num_procs",
    "omp_get_place_proc_ids",
    "omp_get_num_devices",
    "omp_get_default_device",
    "omp_get_initial_device",
    "omp_is_initial_device",
    "omp_get_device_num",
    "omp_get_num_teams",
    "omp_get_team_num",
    "omp_set_num_teams",
    "omp_get_max_teams",
    "omp_set_teams_thread_limit",
    "omp_get_teams_thread_limit",
    "omp_set_affinity_format",
    "omp_get_affinity_format",
    "omp_display_env",
    "omp_init_allocator",
    "omp_destroy_allocator",
    "omp_get_default_allocator",
    "omp_set_default_allocator",
    "omp_alloc",
    "omp_aligned_alloc",
    "omp_calloc",
    "omp_aligned_calloc",
    "omp_realloc",
    "omp_free",
    "GOMP_alloc",
    "GOMP_free",
    "GOMP_add_alloc",
    "GOMP_is_alloc",
    "GOMP_warning",
    "GOMP_error",
    // A front that has locks of its own gives them the runtime's layout.
    "omp_init_lock",
    "omp_destroy_lock",
    "omp_set_lock",
    "omp_unset_lock",
    "omp_test_lock",
    "omp_init_nest_lock",
    "omp_destroy_nest_lock",
};

static const char *const cancellation_functions[] = {"GOMP_cancel", "GOMP_cancellation_point", "__kmpc_cancel",
                                                     "__kmpc_cancellationpoint"};

bool name_is_listed(const char *name, const char *const *list, size_t length) {
    for (size_t i = 0; i < length; i++) {
        size_t stem = strcspn(list[i], "*");
        if (strncmp(name, list[i], stem)) continue;
        // Fortran's names add "_", or "_8_" for 64-bit integers.
        if (list[i][stem] || !name[stem] || strcmp(name + stem, "_") == 0 || strcmp(name + stem, "_8_") == 0)
            return true;
    }
    return false;
}

bool works_in_any_team(const char *name) { return IS_LISTED(name, team_free_functions); }

bool is_cancellation(const char *name) { return IS_LISTED(name, cancellation_functions); }
