#include "gomp/imports.h"
#include "gomp/allocators.h"
#include "gomp/dispatch.h"
#include "loader/scope.h"
#include "team/sites.h"

#include <stdlib.h>
#include <string.h>

_Atomic enum counter process_obstacle = NO_OBSTACLE;

// These do not depend on the team, or act on settings that we keep in step.
static const char *const harmless_functions[] = {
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
    // Our locks have libgomp's layout.
    "omp_init_lock",
    "omp_destroy_lock",
    "omp_set_lock",
    "omp_unset_lock",
    "omp_test_lock",
    "omp_init_nest_lock",
    "omp_destroy_nest_lock",
};

void set_obstacle(enum counter reason) {
    dispatch_raise_state(MIXED_WITH_PASSED_REGIONS);
    // Only this one can be lifted, so it must not hide another.
    if (process_obstacle == NO_OBSTACLE || process_obstacle == PASS_BYPASSING_IMPORT) process_obstacle = reason;
}

// Fortran's names add "_", or "_8_" for 64-bit integers.
static bool is_harmless(const char *name) {
    for (size_t i = 0; i < COUNT_OF(harmless_functions); i++) {
        size_t length = strlen(harmless_functions[i]);
        if (strncmp(name, harmless_functions[i], length)) continue;
        if (!name[length] || strcmp(name + length, "_") == 0 || strcmp(name + length, "_8_") == 0) return true;
    }
    return false;
}

// A copy that is still loading has not read the variable, and one that has may have seen another value.
static bool cancellation_may_be_on(void) {
    const char *setting = getenv("OMP_CANCELLATION");
    if (setting && strcasestr(setting, "true")) return true;
    for (const struct provider *provider = loader_providers(); provider; provider = provider->next) {
        int (*is_on)(void) = provider->is_gnu ? image_find(&provider->image, "omp_get_cancellation", NULL) : NULL;
        if (is_on && is_on()) return true;
    }
    return false;
}

const struct symbol *symbol_for(const struct image *image, const struct import *import) {
    const char *version = is_openmp_symbol(import->name) ? image_import_version(image, import) : NULL;
    for (const struct symbol *symbol = first_symbol; version && symbol < symbols_end; symbol++)
        if (strcmp(symbol->name, import->name) == 0 && strcmp(symbol->version, version) == 0) return symbol;
    return NULL;
}

bool import_is_understood(const struct image *image, const struct import *import) {
    if (!is_openmp_symbol(import->name) || is_harmless(import->name) || symbol_for(image, import)) return true;
    // These can only bind to LLVM's or Intel's runtime, which never saw libgomp's teams either.
    const char *version = image_import_version(image, import);
    if (import->name[0] == '_' || (version && strcmp(version, "VERSION") == 0)) return true;
    // While cancellation is off, GOMP_cancel and GOMP_cancellation_point say no without looking at the team.
    if (strcmp(import->name, "GOMP_cancel") == 0 || strcmp(import->name, "GOMP_cancellation_point") == 0)
        return !cancellation_may_be_on();
    // Before OpenMP 3.0 a nest lock belonged to a thread, not to a task.
    if (version && strcmp(version, "OMP_1.0") == 0 && strstr(import->name, "_nest_lock")) return true;
    // OpenBLAS asks this only to print a warning.
    return import->weak && strcmp(import->name, "omp_in_parallel") == 0;
}

// As with RTLD_DEEPBIND, or when the object was loaded before us.
static bool goes_around_us(const struct import *import) {
    const struct provider *provider = (uintptr_t)import->slot % sizeof(void *) ? NULL : provider_at(*import->slot);
    return provider && provider->is_gnu;
}

uint64_t check_imports(const struct image *image, const struct provider *provider) {
    // A runtime's own code is the caller of regions that end in a jump to us.
    if (provider && provider->image.start == image->start) return ~CLIENT_USES_PYTORCH;
    uint64_t notes = 0;
    const char *file = image->path[0] ? image_file_name(image) : "the program";
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        const struct symbol *symbol = symbol_for(image, &import);
        if (symbol) notes |= symbol_bit(symbol);
        if (!provider || !provider->is_gnu) continue;
        if (import.name[0] == 'o' && strstr(import.name, "omp_set_default_allocator"))
            default_allocator_may_change = true;
        if (symbol && goes_around_us(&import)) {
            if (process_obstacle == NO_OBSTACLE) note_cause("%s is bound directly to its libgomp", file);
            set_obstacle(PASS_BYPASSING_IMPORT);
        } else if (!symbol && !import_is_understood(image, &import)) {
            const char *version = image_import_version(image, &import);
            note_cause("%s imports %s%s", file, import.name, version ? "" : " without a version");
            set_obstacle(PASS_UNSUPPORTED_SYMBOL);
        }
    }
    return notes && image_uses_pytorch(image) ? notes | CLIENT_USES_PYTORCH : notes;
}
