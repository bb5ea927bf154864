#include "loader/scope.h"

#include <stdlib.h>

struct provider *provider_at(const void *address) {
    for (struct provider *provider = loader_providers(); provider; provider = provider->next)
        if ((uintptr_t)address >= provider->image.start && (uintptr_t)address < provider->image.end) return provider;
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
static struct provider *first_in_local_scope(const struct image *images, size_t count, size_t root) {
    size_t *queue = allocate(count * (sizeof *queue + sizeof(bool))), length = 0;
    bool *queued = (bool *)(queue + count);
    queue[length++] = root;
    queued[root] = true;
    struct provider *provider = NULL;
    for (size_t head = 0; head < length && !provider; head++) {
        const struct image *image = &images[queue[head]];
        provider = provider_at(image->dynamic);
        const char *dependency;
        for (size_t cursor = 0; (dependency = image_next_dependency(image, &cursor));) {
            size_t found = 0;
            while (found < count && !image_answers_to(&images[found], dependency)) found++;
            if (found < count && !queued[found]) {
                queue[length++] = found;
                queued[found] = true;
            }
        }
    }
    free(queue);
    return provider;
}

static bool has_versioned_openmp_import(const struct image *image) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);)
        if (is_openmp_symbol(import.name) && !import.weak && image_import_version(image, &import)) return true;
    return false;
}

struct provider *provider_for(const struct image *images, size_t count, size_t index, struct provider *global) {
    struct provider *provider = provider_in_import_table(&images[index]);
    if (!provider) provider = global;
    if (!provider) provider = first_in_local_scope(images, count, root_of(images, index));
    // It was linked to a runtime that goes by another name here, as through conda's symbolic links.
    if (!provider && has_versioned_openmp_import(&images[index]))
        for (struct provider *later = loader_providers(); later; later = later->next) provider = later;
    return provider;
}

const struct provider *llvm_provider_beside_libgomp(const struct image *image) {
    const struct provider *needed = NULL, *last = NULL;
    unsigned count = 0;
    for (const struct provider *provider = loader_providers(); provider; provider = provider->next) {
        if (provider->is_gnu) continue;
        if (provider->leads_global_scope) return provider;
        if (!needed && depends_on(image, &provider->image)) needed = provider;
        last = provider;
        count++;
    }
    return needed ? needed : count == 1 ? last : NULL;
}
