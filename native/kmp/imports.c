#include "kmp/imports.h"
#include "kmp/settings.h"
#include "loader/scope.h"
#include "openmp/names.h"
#include "team/sites.h"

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
};

static bool begins(const char *name, const char *prefix) { return strncmp(name, prefix, strlen(prefix)) == 0; }

static const struct entry *entry_named(const char *name) {
    for (const struct entry *entry = first_entry; entry < entries_end; entry++)
        if (strcmp(entry->name, name) == 0) return entry;
    return NULL;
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

// Whether the slot is still unbound, or leads to a runtime or to us.
static bool may_redirect(const struct image *image, const void *bound_to) {
    extern const char __ehdr_start[] __attribute__((visibility("hidden")));
    uintptr_t address = (uintptr_t)bound_to;
    return (address >= image->start && address < image->end) || provider_at(bound_to) ||
           (address >= (uintptr_t)__ehdr_start && address < (uintptr_t)first_entry);
}

static void note_refusal(const struct image *image, const char *name, const char *why) {
    note_cause("%s imports %s%s", image->path[0] ? image_file_name(image) : "the program", name, why);
}

#define CANNOT_TAKE_OVER ", which unspin cannot take over"

// The import may yet find any of the runtimes, or one that is still to come.
static void refuse_for_all(const struct image *image, const char *name) {
    if (kmp_runtimes->provider) note_refusal(image, name, CANNOT_TAKE_OVER);
    for (size_t i = 0; i < MAX_KMP_RUNTIMES; i++) kmp_set_obstacle(&kmp_runtimes[i], PASS_BYPASSING_IMPORT);
}

// The runtime that an import means, given where it leads now and the object's own runtime. Null if we cannot tell.
static const struct provider *provider_meant(const struct image *image, const struct entry *entry, const void *bound_to,
                                             const struct provider *provider) {
    if (provider_at(bound_to)) return provider_at(bound_to);
    // An object may be reported again.
    for (unsigned i = 0; entry && i < MAX_KMP_RUNTIMES; i++)
        if (bound_to == entry_for_runtime(entry, i)) return kmp_runtimes[i].provider;
    return provider && provider->is_gnu ? llvm_provider_beside_libgomp(image) : provider;
}

static bool take_over(struct kmp_runtime *kmp, const struct image *image, const struct import *import,
                      const struct entry *entry, const void *bound_to) {
    const char *name = import->name;
    void *function = entry && entry->theirs[kmp->index] ? entry_for_runtime(entry, kmp->index) : NULL;
    if (!function && (works_in_any_team(name) || IS_LISTED(name, team_free_functions) || is_cancellation(name))) {
        if (is_cancellation(name)) kmp_note_cancelling_client(kmp);
        default_allocator_note_import(name);
        function = image_find(&kmp->provider->image, name, NULL);
        if (!function) return false;
    }
    if (function && may_redirect(image, bound_to) && image_rewrite_slot(image, import->slot, function)) return true;
    note_refusal(image, name, function ? CANNOT_TAKE_OVER : "");
    kmp_set_obstacle(kmp, function ? PASS_BYPASSING_IMPORT : PASS_UNSUPPORTED_SYMBOL);
    return false;
}

uint64_t kmp_adopt(const struct image *image, const struct provider *provider) {
    if (provider && provider->image.start == image->start) return 0;
    bool adopted = false;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        if (!is_meant_for_runtime(image, &import, provider)) continue;
        void *bound_to;
        memcpy(&bound_to, import.slot, sizeof bound_to);
        if (!bound_to) continue;
        const struct entry *entry = entry_named(import.name);
        const struct provider *meant = provider_meant(image, entry, bound_to, provider);
        if (!meant)
            refuse_for_all(image, import.name);
        else if (kmp_serving(meant))
            adopted |= take_over(kmp_serving(meant), image, &import, entry, bound_to);
    }
    return adopted && image_uses_pytorch(image) ? CLIENT_USES_PYTORCH : 0;
}
