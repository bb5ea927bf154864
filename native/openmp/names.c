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
    // Devices. What can wait for a task, or start a region on the host, is a front's.
    "omp_set_default_device",
    "omp_target_alloc",
    "omp_target_free",
    "omp_target_is_*",
    "omp_target_associate_ptr",
    "omp_target_disassociate_ptr",
    "omp_target_memcpy",
    "omp_target_memcpy_rect",
    "omp_target_memset",
    "omp_get_mapped_ptr",
    "omp_get_device_from_uid",
    "omp_get_uid_from_device",
    "omp_get_interop_*",
    "omp_get_num_interop_properties",
    "GOMP_offload_*",
    "GOMP_target_data",
    "GOMP_target_data_ext",
    "GOMP_target_end_data",
    "GOMP_target_update",
    "GOMP_target_map_indirect_ptr",
    "GOMP_teams",
    "GOMP_teams4",
    "GOMP_PLUGIN_*",
    "GOACC_*",
    // A front that has locks of its own gives them the runtime's layout.
    "omp_init_lock",
    "omp_destroy_lock",
    "omp_set_lock",
    "omp_unset_lock",
    "omp_test_lock",
    "omp_init_nest_lock",
    "omp_destroy_nest_lock",
};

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

bool is_llvms_import(const char *name, const char *version) {
    return (name[0] != 'G' && strncmp(name, "omp_", 4)) || (version && strcmp(version, "VERSION") == 0);
}
