#include "kmp/imports.h"
#include "kmp/runtime.h"
#include "loader/scope.h"
#include "openmp/giving_up.h"
#include "openmp/names.h"

#include <string.h>

// What this runtime, too, can do in any team.
static const char *const team_free_functions[] = {
    "omp_get_nested",
    "omp_init_lock_with_hint",
    "omp_init_nest_lock_with_hint",
    "omp_set_nest_lock",
    "omp_unset_nest_lock",
    "omp_test_nest_lock",
    "ompc_set_num_threads",
    "ompc_set_dynamic",
    "ompc_set_nested",
    "ompc_set_affinity_format",
    "ompc_get_affinity_format",
    "kmp_get_*",
    "kmp_set_stacksize*",
    "kmp_set_warnings_*",
    "kmp_set_disp_num_buffers",
    "kmp_set_affinity*",
    "kmp_unset_affinity_mask_proc",
    "kmp_create_affinity_mask",
    "kmp_destroy_affinity_mask",
    "kmp_malloc",
    "kmp_aligned_malloc",
    "kmp_calloc",
    "kmp_realloc",
    "kmp_free",
    "GOMP_critical_*",
    "GOMP_atomic_*",
    "__kmpc_atomic_*",
    "__kmpc_alloc",
    "__kmpc_aligned_alloc",
    "__kmpc_free",
    "__kmpc_begin",
    "__kmpc_end",
    "__kmpc_critical*",
    "__kmpc_end_critical",
    "__kmpc_error",
    "__kmpc_flush",
    "__kmpc_global_thread_num",
    "__kmpc_ok_to_fork",
    "__kmpc_threadprivate*",
    "__kmpc_omp_reg_task_with_affinity",
    "__kmpc_calloc",
    "__kmpc_realloc",
    "__kmpc_init_*",
    "__kmpc_destroy_*",
    "__kmpc_set_lock",
    "__kmpc_set_nest_lock",
    "__kmpc_unset_*",
    "__kmpc_test_*",
    "__kmpc_get_default_allocator",
    "__kmpc_set_default_allocator",
    "__kmpc_scope",
    "__kmpc_end_scope",
    "kmp_set_library*",
    "ompc_set_max_active_levels",
    "ompc_set_schedule",
    "omp_control_tool",
    "omp_get_device*",
    "omp_get_dyn_gprivate_*",
    "omp_get_memspace_num_resources",
    "omp_get_submemspace",
    // The runtime runs leagues and devices itself.
    "__kmpc_push_num_teams*",
    "__kmpc_dist_*",
    "__kmpc_team_static_init_*",
    "__kmpc_get_target_offload",
    "__kmpc_omp_has_task_team",
    "__kmpc_omp_get_target_async_handle_ptr",
    "kmp_target_sync_cb",
    "GOMP_target",
};

// An object whose other imports go to libgomp may still have some that only this runtime can answer.
static bool is_meant_for_runtime(const struct image *image, const struct import *import,
                                 const struct provider *provider) {
    const char *name = import->name;
    if (!provider || !is_openmp_symbol(name)) return false;
    return !provider->is_gnu || is_llvms_import(name, image_import_version(image, import));
}

// The runtime that an import means, given where it leads now. Null if we cannot tell.
static const struct provider *provider_meant(const struct client *client, const struct entry *entry,
                                             const void *bound_to) {
    if (provider_at(bound_to)) return provider_at(bound_to);
    for (unsigned i = 0; entry && i < MAX_KMP_RUNTIMES; i++)
        if (bound_to == entry_for_runtime(entry, i)) return kmp_runtimes[i].provider;
    return client->llvm_provider;
}

// Points an import straight at what it means, which saves finding that at each call. Says why if the import does not
// work in our teams.
static enum counter take_over(const struct kmp_runtime *kmp, const struct image *image, const struct import *import,
                              const struct entry *entry) {
    const char *name = import->name;
    void *bound_to = import_target(import), *theirs = entry ? entry->theirs[kmp->index] : NULL;
    void *function = theirs ? entry_for_runtime(entry, kmp->index) : image_find(&kmp->provider->image, name, NULL);
    if (!function) return NO_OBSTACLE; // another library's, such as libomptarget's
    if (!theirs && !works_in_any_team(name) && !IS_LISTED(name, team_free_functions)) return PASS_UNSUPPORTED_SYMBOL;
    defaults_note_import(name);
    bool is_lazy = image_holds(image, bound_to);
    // Otherwise it belongs to a tool, whose own look-up of the function leads to us.
    bool may_redirect = is_lazy || provider_at(bound_to) || is_in_unspin(bound_to);
    if (!may_redirect || image_rewrite_slot(image, import->slot, function) || !theirs) return NO_OBSTACLE;
    bool is_exported = strncmp(name, "ompc_", 5);
    return bound_to == theirs || (is_lazy && !is_exported) ? PASS_BYPASSING_IMPORT : NO_OBSTACLE;
}

// Sends the object's own regions straight to the runtime.
static void keep_to_runtime(struct kmp_runtime *kmp, const struct image *image) {
    kmp->has_run_regions = true;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        const struct entry *entry = is_openmp_symbol(import.name) ? entry_named(import.name) : NULL;
        if (entry && entry->starts_region && import_target(&import) == entry_for_runtime(entry, kmp->index))
            image_rewrite_slot(image, import.slot, entry->theirs[kmp->index]);
    }
}

void kmp_adopt(const struct image *image, const struct client *client) {
    if (client->provider && client->provider->image.start == image->start) return;
    struct kmp_runtime *kept_by = NULL;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        if (!is_meant_for_runtime(image, &import, client->provider) || !import_target(&import)) continue;
        const struct entry *entry = entry_named(import.name);
        const struct provider *meant = provider_meant(client, entry, import_target(&import));
        struct kmp_runtime *kmp = meant ? kmp_serving(meant) : NULL;
        if (!kmp) continue;
        enum counter obstacle = take_over(kmp, image, &import, entry);
        if (obstacle == NO_OBSTACLE) continue;
        note_cause("%s imports %s%s", image_title(image), import.name,
                   obstacle == PASS_BYPASSING_IMPORT ? ", which unspin cannot take over" : "");
        if (!give_up_runtime(&kmp->front, meant, obstacle)) kept_by = kmp;
    }
    if (kept_by) keep_to_runtime(kept_by, image);
}
