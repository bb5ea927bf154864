#include "kmp/imports.h"
#include "kmp/runtime.h"
#include "loader/scope.h"
#include "team/sites.h"

#include <string.h>

// These do not depend on the team, or act on settings that we keep in step. Each stands for all names that it begins.
static const char *const harmless_prefixes[] = {
    "omp_get_max_",
    "omp_set_num_threads",
    "omp_get_dynamic",
    "omp_set_dynamic",
    "omp_get_nested",
    "omp_set_nested",
    "omp_get_schedule",
    "omp_set_schedule",
    "omp_set_max_active_levels",
    "omp_get_supported_active_levels",
    "omp_get_thread_limit",
    "omp_get_num_procs",
    "omp_get_wt",
    "omp_get_cancellation",
    "omp_get_proc_bind",
    "omp_get_num_places",
    "omp_get_place_num_procs",
    "omp_get_place_proc_ids",
    "omp_get_num_devices",
    "omp_get_default_device",
    "omp_get_initial_device",
    "omp_is_initial_device",
    "omp_get_num_teams",
    "omp_get_team_num",
    "omp_init_allocator",
    "omp_destroy_allocator",
    "omp_alloc",
    "omp_aligned_",
    "omp_calloc",
    "omp_realloc",
    "omp_free",
    "omp_init_lock",
    "omp_destroy_lock",
    "omp_set_lock",
    "omp_unset_lock",
    "omp_test_lock",
    "omp_init_nest_lock",
    "omp_destroy_nest_lock",
    "omp_set_nest_lock",
    "omp_unset_nest_lock",
    "omp_test_nest_lock",
    "ompc_set_num_threads",
    "ompc_set_dynamic",
    "ompc_set_nested",
    "kmp_get_blocktime",
    "kmp_get_stacksize",
    "kmp_get_library",
    "GOMP_critical_",
    "GOMP_atomic_",
    "__kmpc_atomic_",
    "__kmpc_alloc",
    "__kmpc_aligned_alloc",
    "__kmpc_free",
    "__kmpc_begin",
    "__kmpc_critical",
    "__kmpc_end_critical",
    "__kmpc_flush",
    "__kmpc_global_thread_num",
    "__kmpc_ok_to_fork",
    "__kmpc_threadprivate",
    // With cancellation off these only return 0.
    "__kmpc_cancellationpoint",
};
static const char *const harmless_names[] = {"__kmpc_end", "__kmpc_cancel"};

static bool begins(const char *name, const char *prefix) { return strncmp(name, prefix, strlen(prefix)) == 0; }

static bool is_harmless(const char *name) {
    for (size_t i = 0; i < COUNT_OF(harmless_prefixes); i++)
        if (begins(name, harmless_prefixes[i])) return true;
    for (size_t i = 0; i < COUNT_OF(harmless_names); i++)
        if (strcmp(name, harmless_names[i]) == 0) return true;
    return false;
}

static void *replacement_for(const char *name) {
    for (const struct entry *entry = first_entry; entry < entries_end; entry++)
        if (entry->theirs && strcmp(entry->name, name) == 0) return entry->ours;
    return is_harmless(name) ? image_find(&kmp.provider->image, name, NULL) : NULL;
}

// An object whose other imports go to libgomp may still have some that only this runtime can answer.
static bool is_meant_for_runtime(const struct image *image, const struct import *import,
                                 const struct provider *provider) {
    const char *name = import->name;
    if (begins(name, "__kmpc_") || begins(name, "kmp_") || begins(name, "ompc_")) return true;
    if (!is_openmp_symbol(name)) return false;
    const char *version = image_import_version(image, import);
    // With no runtime in reach, a lazy import may yet find this one.
    return (provider ? !provider->is_gnu : !import->weak) || (version && strcmp(version, "VERSION") == 0);
}

// Whether the slot is still unbound, or leads to the runtime or to us.
static bool may_redirect(const struct image *image, const void *bound_to) {
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    uintptr_t address = (uintptr_t)bound_to;
    return (address >= image->start && address < image->end) || provider_at(bound_to) == kmp.provider ||
           (address >= (uintptr_t)__ehdr_start && address < (uintptr_t)first_entry);
}

static void refuse(const struct image *image, const char *name, enum counter reason, const char *why) {
    if (kmp.provider) note_cause("%s imports %s%s", image->path[0] ? image_file_name(image) : "the program", name, why);
    kmp_set_obstacle(reason);
}

uint64_t kmp_adopt(const struct image *image, const struct provider *provider) {
    if (provider && provider->image.start == image->start) return 0;
    // With a second such runtime, we cannot tell which of them an unbound import means.
    bool is_served = kmp.provider && provider && (provider == kmp.provider || kmp.obstacle == KMP_NO_OBSTACLE);
    bool adopted = false;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        if (!is_meant_for_runtime(image, &import, provider)) continue;
        void *bound_to;
        memcpy(&bound_to, import.slot, sizeof bound_to);
        const struct provider *bound_provider = provider_at(bound_to);
        if (!bound_to || (bound_provider && bound_provider->is_gnu)) continue;
        void *function = is_served ? replacement_for(import.name) : NULL;
        if (is_served && !function)
            refuse(image, import.name, PASS_UNSUPPORTED_SYMBOL, "");
        else if (!is_served || !may_redirect(image, bound_to) || !image_rewrite_slot(image, import.slot, function))
            refuse(image, import.name, PASS_BYPASSING_IMPORT, ", which unspin cannot take over");
        else
            adopted = true;
    }
    return adopted && image_uses_pytorch(image) ? CLIENT_USES_PYTORCH : 0;
}
