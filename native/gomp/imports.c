#include "gomp/imports.h"
#include "gomp/lookups.h"
#include "loader/scope.h"
#include "openmp/giving_up.h"
#include "openmp/names.h"

#include <string.h>

static enum counter first_obstacle(struct target *target) {
    const struct image *image = &target->provider->image;
    if (unspin_is_disabled()) return PASS_DISABLED;
    if (!target->provider->is_gnu) return PASS_OTHER_RUNTIME;
    if (!loader_hears_of_loads()) return PASS_UNSEEN_LOADS;
    if (!target->host.understood) return PASS_UNSUPPORTED_SETTING;
    bool came_first = came_before_us(image);
    if (!came_first && redirect_lookups(target, false)) return NO_OBSTACLE;
    note_cause(came_first ? "%s was loaded before unspin" : "the symbols of %s cannot be redirected",
               image_file_name(image));
    return PASS_BYPASSING_IMPORT;
}

void gomp_serve(const struct provider *provider) {
    struct target *target = provider->data;
    target->host.front.obstacle = first_obstacle(target);
    if (provider->is_gnu && target->host.front.obstacle != NO_OBSTACLE) dispatch_raise_state(MIXED_WITH_PASSED_REGIONS);
}

// Before OpenMP 3.0 a nest lock belonged to a thread, not to a task. An import without a version gets that kind.
static bool is_old_nest_lock(const struct import *import, const char *version) {
    return (!version || strcmp(version, "OMP_1.0") == 0) && strstr(import->name, "_nest_lock");
}

// OpenBLAS asks this only to print a warning.
static bool is_only_a_probe(const struct import *import, const char *version) {
    return import->weak && !version && strcmp(import->name, "omp_in_parallel") == 0;
}

static const struct symbol *symbol_named(const char *name) {
    for (const struct symbol *symbol = first_symbol; symbol < symbols_end; symbol++)
        if (strcmp(symbol->name, name) == 0) return symbol;
    return NULL;
}

const struct symbol *symbol_for(const struct image *image, const struct import *import) {
    if (!is_openmp_symbol(import->name)) return NULL;
    const char *version = image_import_version(image, import);
    if (is_old_nest_lock(import, version) || is_only_a_probe(import, version)) return NULL;
    const struct symbol *symbol = symbol_named(import->name);
    return symbol && (!version || strcmp(symbol->version, version) == 0) ? symbol : NULL;
}

bool import_is_understood(const struct image *image, const struct import *import) {
    if (!is_openmp_symbol(import->name) || works_in_any_team(import->name) || symbol_for(image, import)) return true;
    const char *version = image_import_version(image, import);
    return is_llvms_import(import->name, version) || is_old_nest_lock(import, version) ||
           is_only_a_probe(import, version);
}

bool goes_around_us(const struct import *import, const struct symbol *symbol) {
    const struct provider *provider = provider_at(import_target(import));
    return provider && provider->is_gnu &&
           import_target(import) == ((struct target *)provider->data)->functions[symbol - first_symbol];
}

// Stops at our own library, or at an earlier one that defines some of our symbols.
static bool find_interceptor(const struct image *image, void *found) {
    if (is_in_unspin(image->dynamic)) return true;
    for (const struct symbol *symbol = first_symbol; !provider_at(image->dynamic) && symbol < symbols_end; symbol++)
        if (image_find(image, symbol->name, symbol->version)) return *(bool *)found = true;
    return false;
}

// Another preload that intercepts these calls has the first say.
static bool we_come_first(void) {
    static bool is_known, has_interceptor;
    if (!is_known) loader_each_image(find_interceptor, &has_interceptor);
    is_known = true;
    return !has_interceptor;
}

// A lazy import could later go to another copy than the one that we read its settings from, so it is bound now.
static void settle(const struct image *image, const struct import *import, const struct symbol *symbol,
                   const struct provider *provider) {
    const char *version = image_import_version(image, import);
    void *bound_to = import_target(import);
    bool is_lazy = import->may_be_lazy && image_holds(image, bound_to) && !import->weak && we_come_first();
    void *ours = symbol ? function_for_import(provider->data, symbol) : NULL;
    bool is_due = symbol ? provider_at(bound_to) == provider || is_in_unspin(bound_to)
                         : is_only_a_probe(import, version) && is_in_unspin(bound_to);
    if (!(is_lazy || is_due) || is_llvms_import(import->name, version)) return;
    // An import without a version takes a function's first version, if that is libgomp's first of all.
    void *function = symbol ? ours : image_find(&provider->image, import->name, version ? version : "OMP_1.0");
    if (!function && !version) function = image_find(&provider->image, import->name, NULL);
    if (is_only_a_probe(import, version)) function = function_of(provider->data, symbol_named(import->name));
    if (function) image_rewrite_slot(image, import->slot, function);
}

static bool settle_again(const struct image *image, void *first) {
    const struct client *client = loader_client_at(image->dynamic);
    if (!client || client->provider != first || image_holds(image, ((struct provider *)first)->image.dynamic))
        return false;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        const struct symbol *symbol = symbol_for(image, &import);
        if (symbol) settle(image, &import, symbol, first);
    }
    return false;
}

// The first runtime's clients were bound while it was the only one.
static void note_second_runtime(void) {
    static bool is_noted;
    struct provider *first = loader_providers();
    if (is_noted || !first || !first->next) return;
    is_noted = true;
    if (((struct target *)first->data)->is_redirected) loader_each_image(settle_again, first);
}

static uint64_t pass_through(struct target *target, enum counter reason) {
    dispatch_raise_state(MIXED_WITH_PASSED_REGIONS);
    return give_up_runtime(&target->host.front, target->provider, reason) ? 0 : CLIENT_KEEPS_ITS_RUNTIME;
}

uint64_t gomp_adopt(const struct image *image, const struct provider *provider) {
    note_second_runtime();
    // A runtime's own code is the caller of regions that end in a jump to us.
    if (provider && provider->image.start == image->start) return ~CLIENT_KEEPS_ITS_RUNTIME;
    struct target *target = provider ? provider->data : NULL;
    uint64_t notes = 0;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        if (!is_openmp_symbol(import.name)) continue;
        bool is_gnu = provider && provider->is_gnu;
        const struct symbol *symbol = is_gnu ? symbol_for(image, &import) : NULL, *named = symbol_named(import.name);
        if (named) notes |= symbol_bit(named);
        if (!is_gnu) continue;
        defaults_note_import(import.name);
        bool is_served = target->host.front.obstacle == NO_OBSTACLE;
        if (target->is_redirected) settle(image, &import, symbol, provider);
        if (is_served && symbol && goes_around_us(&import, symbol)) {
            note_cause("%s is bound directly to its libgomp", image_title(image));
            notes |= pass_through(target, PASS_BYPASSING_IMPORT);
        } else if (!symbol && !import_is_understood(image, &import)) {
            note_cause("%s imports %s", image_title(image), import.name);
            notes |= pass_through(target, PASS_UNSUPPORTED_SYMBOL);
        }
    }
    return notes;
}
