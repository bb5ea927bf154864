#include "loader/scope.h"

#include <dlfcn.h>
#include <stdlib.h>

struct provider *provider_at(const void *address) {
    for (struct provider *provider = loader_providers(); provider; provider = provider->next)
        if (image_holds(&provider->image, address)) return provider;
    return NULL;
}

// An import that the loader has already bound to a runtime settles the question.
static struct provider *provider_in_import_table(const struct image *image) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        if (!is_openmp_symbol(import.name) || (uintptr_t)import.slot % sizeof(void *)) continue;
        struct provider *provider = provider_at(*import.slot);
        if (provider) return provider;
    }
    return NULL;
}

static bool depends_on(const struct image *image, const struct image *library) {
    const char *dependency;
    for (size_t cursor = 0; (dependency = image_next_dependency(image, &cursor));)
        if (image_answers_to(library, dependency)) return true;
    return false;
}

// The object that was asked for when this one was loaded: follow the earliest object that needs it.
static size_t root_of(const struct image *images, size_t index) {
    for (size_t earlier = 0; earlier < index; earlier++)
        if (depends_on(&images[earlier], &images[index])) return root_of(images, earlier);
    return index;
}

// A local scope is its root's dependencies, breadth first.
static void *first_in_local_scope(const struct image *images, size_t count, size_t root, const char *name) {
    size_t *queue = allocate(count * (sizeof *queue + sizeof(bool))), length = 0;
    bool *queued = (bool *)(queue + count);
    queue[length++] = root;
    queued[root] = true;
    void *definition = NULL;
    for (size_t head = 0; head < length && !(definition = image_find(&images[queue[head]], name, NULL)); head++) {
        const char *dependency;
        for (size_t cursor = 0; (dependency = image_next_dependency(&images[queue[head]], &cursor));) {
            size_t found = 0;
            while (found < count && !image_answers_to(&images[found], dependency)) found++;
            if (found < count && !queued[found]) {
                queue[length++] = found;
                queued[found] = true;
            }
        }
    }
    free(queue);
    return definition;
}

// A bit for each name that any object has needed. Names may share one, which only costs a longer search.
static uint64_t needed_names[1024];

static uint64_t *word_for(const char *name, uint64_t *bit) {
    uint32_t hash = 5381;
    while (*name) hash = hash * 33 + (unsigned char)*name++;
    *bit = (uint64_t)1 << hash % 64;
    return &needed_names[hash / 64 % COUNT_OF(needed_names)];
}

void note_dependencies(const struct image *image) {
    const char *dependency;
    uint64_t bit;
    for (size_t cursor = 0; (dependency = image_next_dependency(image, &cursor));) {
        uint64_t *word = word_for(dependency, &bit);
        *word |= bit;
    }
}

static bool may_be_needed(const char *name) {
    uint64_t bit, *word = name ? word_for(name, &bit) : NULL;
    return word && *word & bit;
}

static bool is_surely_a_root(const struct image *image) {
    return !may_be_needed(image->soname) && !may_be_needed(image->path) && !may_be_needed(image_file_name(image));
}

static bool has_versioned_openmp_import(const struct image *image) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);)
        if (is_openmp_symbol(import.name) && !import.weak && image_import_version(image, &import)) return true;
    return false;
}

static void *global_definition(const char *name) {
    void *definition = dlsym(RTLD_DEFAULT, name);
    if (!definition) dlerror();
    return definition;
}

// By a function that no front stands in for.
static struct provider *global_provider(const char *name) { return provider_at(global_definition(name)); }

static struct provider *provider_needed_by(const struct image *image) {
    const char *dependency;
    for (size_t cursor = 0; (dependency = image_next_dependency(image, &cursor));)
        for (struct provider *provider = loader_providers(); provider; provider = provider->next)
            if (image_answers_to(&provider->image, dependency)) return provider;
    return NULL;
}

struct census {
    struct image *images;
    size_t count, room;
};

static bool add_to_census(const struct image *image, void *argument) {
    struct census *census = argument;
    if (census->count == census->room &&
        !(census->images = realloc(census->images, (census->room = 2 * census->room + 64) * sizeof *image)))
        fatal("out of memory listing the loaded libraries");
    census->images[census->count++] = *image;
    return false;
}

static void *local_definition(const void *address, const char *name) {
    struct census census = {0};
    loader_each_image(add_to_census, &census);
    size_t index = 0;
    while (index < census.count && !image_holds(&census.images[index], address)) index++;
    void *definition = index < census.count
                           ? first_in_local_scope(census.images, census.count, root_of(census.images, index), name)
                           : NULL;
    free(census.images);
    return definition;
}

void *definition_for(const struct image *image, const char *name) {
    void *definition = global_definition(name);
    if (!definition && is_surely_a_root(image)) definition = image_find(image, name, NULL);
    return definition ? definition : local_definition(image->dynamic, name);
}

// A library of stubs may hide the first of these.
static struct provider *local_provider(const void *address) {
    struct provider *provider = provider_at(local_definition(address, "omp_get_max_threads"));
    return provider ? provider : provider_at(local_definition(address, "omp_get_schedule"));
}

struct provider *provider_in_scope_of(const void *address) {
    struct provider *provider = local_provider(address);
    return provider ? provider : global_provider("omp_get_max_threads");
}

struct provider *provider_for(const struct image *image) {
    bool was_linked_to_one = has_versioned_openmp_import(image);
    if (was_linked_to_one && !loader_providers()->next) return loader_providers();
    struct provider *provider = provider_in_import_table(image);
    if (!provider) provider = global_provider("omp_get_max_threads");
    if (!provider && is_surely_a_root(image)) provider = provider_needed_by(image);
    if (!provider) provider = local_provider(image->dynamic);
    // Its runtime goes by another name here, as through conda's symbolic links.
    if (!provider && was_linked_to_one)
        for (struct provider *later = loader_providers(); later; later = later->next) provider = later;
    return provider;
}

struct provider *llvm_provider_for(const struct image *image, struct provider *provider) {
    if (!provider || !provider->is_gnu) return provider;
    struct provider *needed = NULL, *last = NULL;
    unsigned count = 0;
    for (provider = loader_providers(); provider; provider = provider->next) {
        if (provider->is_gnu) continue;
        if (!needed && depends_on(image, &provider->image)) needed = provider;
        last = provider;
        count++;
    }
    if (count < 2) return last;
    provider = global_provider("__kmpc_global_thread_num");
    return provider ? provider : needed;
}
