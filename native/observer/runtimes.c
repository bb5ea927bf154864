#include "observer/runtimes.h"
#include "loader/scope.h"

#include <string.h>

#define ENTRY_SYMBOL(name, version, shape) {#name, version},
static const struct {
    const char *name, *version;
} symbols[ENTRY_COUNT] = {
    GNU_ENTRIES(ENTRY_SYMBOL){"__kmpc_fork_call", NULL},
    {"__kmpc_push_num_threads", NULL},
    {"__kmp_invoke_microtask", NULL},
};

static struct runtime interposer;

struct runtime *describe_runtime(const struct provider *provider, struct library *library) {
    static unsigned gnu_count;
    const struct image *image = &provider->image;
    struct runtime *runtime = allocate(sizeof *runtime);
    for (size_t entry = 0; entry < ENTRY_COUNT; entry++)
        runtime->entries[entry] = image_find(image, symbols[entry].name, NULL);
    runtime->get_max_threads = image_find(image, "omp_get_max_threads", NULL);
    runtime->get_num_threads = image_find(image, "omp_get_num_threads", NULL);
    runtime->get_dynamic = image_find(image, "omp_get_dynamic", NULL);
    runtime->in_parallel = image_find(image, "omp_in_parallel", NULL);
    runtime->library = library;
    runtime->pool_bit = provider->is_gnu ? (uint64_t)1 << gnu_count++ % 64 : 0;
    return runtime;
}

void consider_as_interposer(const struct image *image, struct library *library) {
    if (interposer.library || !image_find(image, "GOMP_parallel", "GOMP_4.0")) return;
    for (size_t entry = 0; entry < ENTRY_FORK_CALL; entry++)
        interposer.entries[entry] = image_find(image, symbols[entry].name, symbols[entry].version);
    interposer.in_parallel = image_find(image, "omp_in_parallel", "OMP_1.0");
    interposer.library = library;
}

struct runtime *interposer_for(enum entry entry) {
    return interposer.entries[entry] ? &interposer : NULL;
}

struct runtime *runtime_of(const struct client *client, enum entry entry) {
    struct provider *provider = client ? client->provider : NULL;
    if (client && client->notes && entry >= ENTRY_FORK_CALL) provider = (struct provider *)(uintptr_t)client->notes;
    if (likely(provider && ((struct runtime *)provider->data)->entries[entry])) return provider->data;
    for (provider = loader_providers(); provider; provider = provider->next)
        if (((struct runtime *)provider->data)->entries[entry]) return provider->data;
    fatal("the program called %s, but no OpenMP runtime that defines it is loaded", symbols[entry].name);
}

struct provider *bound_kmp_provider(const struct image *image) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        if (strncmp(import.name, "__kmpc_", 7) != 0 || (uintptr_t)import.slot % sizeof(void *)) continue;
        struct provider *provider = provider_at(*import.slot);
        if (provider) return provider;
    }
    return NULL;
}

bool enters_unseen(const struct image *image) {
    struct import import;
    // GCC before 4.9 opens a region with one of several calls, and closes each with GOMP_parallel_end.
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);)
        if (is_openmp_symbol(import.name) &&
            (strcmp(import.name, "GOMP_parallel_end") == 0 || strcmp(import.name, "__kmpc_fork_teams") == 0 ||
             strcmp(import.name, "__kmpc_fork_call_if") == 0))
            return true;
    return false;
}
