#include "gomp/imports.h"
#include "gomp/dispatch.h"
#include "loader/scope.h"
#include "openmp/names.h"
#include "team/sites.h"

#include <stdlib.h>
#include <string.h>

_Atomic enum counter process_obstacle = NO_OBSTACLE;

void set_obstacle(enum counter reason) {
    dispatch_raise_state(MIXED_WITH_PASSED_REGIONS);
    // Only this one can be lifted, so it must not hide another.
    if (process_obstacle == NO_OBSTACLE || process_obstacle == PASS_BYPASSING_IMPORT) process_obstacle = reason;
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

// Before OpenMP 3.0 a nest lock belonged to a thread, not to a task. An import without a version gets that kind.
static bool is_old_nest_lock(const struct import *import, const char *version) {
    return (!version || strcmp(version, "OMP_1.0") == 0) && strstr(import->name, "_nest_lock");
}

// OpenBLAS asks this only to print a warning.
static bool is_only_a_probe(const struct import *import, const char *version) {
    return import->weak && !version && strcmp(import->name, "omp_in_parallel") == 0;
}

const struct symbol *symbol_for(const struct image *image, const struct import *import) {
    if (!is_openmp_symbol(import->name)) return NULL;
    const char *version = image_import_version(image, import);
    if (is_old_nest_lock(import, version) || is_only_a_probe(import, version)) return NULL;
    for (const struct symbol *symbol = first_symbol; symbol < symbols_end; symbol++)
        if (strcmp(symbol->name, import->name) == 0 && (!version || strcmp(symbol->version, version) == 0))
            return symbol;
    return NULL;
}

bool import_is_understood(const struct image *image, const struct import *import) {
    if (!is_openmp_symbol(import->name) || works_in_any_team(import->name) || symbol_for(image, import)) return true;
    // These can only bind to LLVM's or Intel's runtime, which never saw libgomp's teams either.
    const char *version = image_import_version(image, import);
    if (import->name[0] == '_' || (version && strcmp(version, "VERSION") == 0)) return true;
    if (is_cancellation(import->name)) return !cancellation_may_be_on();
    return is_old_nest_lock(import, version) || is_only_a_probe(import, version);
}

// As with RTLD_DEEPBIND, or when the object was loaded before us. The loader never binds us an import without a
// version.
static bool goes_around_us(const struct image *image, const struct import *import, const struct symbol *symbol) {
    void *bound_to;
    memcpy(&bound_to, import->slot, sizeof bound_to);
    const struct provider *provider = provider_at(bound_to);
    if (provider) return provider->is_gnu;
    return bound_to && bound_to != symbol->ours && !image_import_version(image, import);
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
        default_allocator_note_import(import.name);
        if (symbol && goes_around_us(image, &import, symbol)) {
            if (process_obstacle == NO_OBSTACLE) note_cause("%s is bound directly to its libgomp", file);
            set_obstacle(PASS_BYPASSING_IMPORT);
        } else if (!symbol && !import_is_understood(image, &import)) {
            note_cause("%s imports %s", file, import.name);
            set_obstacle(PASS_UNSUPPORTED_SYMBOL);
        }
    }
    return notes && image_uses_pytorch(image) ? notes | CLIENT_USES_PYTORCH : notes;
}
