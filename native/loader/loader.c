#include "loader/loader.h"
#include "loader/sanitizer.h"
#include "loader/scope.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Orders the writers of what follows. It is taken before the lock of dl_iterate_phdr.
static pthread_mutex_t surveying = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct provider *_Atomic providers;
static struct client *_Atomic clients;
static _Atomic unsigned long long surveyed_loads, surveyed_unloads;

static _Atomic bool started, heard_of_a_load;
static _Atomic bool active;

struct census {
    unsigned long long objects, loads, unloads;
};

struct survey {
    struct census census;
    struct image *images;
    size_t count, new_count;
    unsigned long long position, first_new_position;
    void *global_definition, *global_llvm_definition;
    bool knows_global, needs_global;
};

struct provider *loader_providers(void) {
    return atomic_load_explicit(&providers, memory_order_acquire);
}

const struct client *loader_client_at(const void *address) {
    for (struct client *client = atomic_load_explicit(&clients, memory_order_acquire); client; client = client->next)
        if ((uintptr_t)address - client->start < client->end - client->start && client->loaded) return client;
    return NULL;
}

bool loader_hears_of_loads(void) { return heard_of_a_load; }

bool loader_is_past_start_up(void) { return surveyed_loads > 0; }

bool is_openmp_symbol(const char *name) {
    switch (name[0]) {
    case 'G':
        return strncmp(name, "GOMP_", 5) == 0 || strncmp(name, "GOACC_", 6) == 0;
    case 'o':
        return strncmp(name, "omp_", 4) == 0;
    default:
        return name[0] == '_' && name[1] == '_' && name[2] == 'k' && strncmp(name, "__kmpc_", 7) == 0;
    }
}

static bool imports_openmp(const struct image *image) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);)
        if (is_openmp_symbol(import.name)) return true;
    return false;
}

static char *copy_of(const char *text) { return strcpy(allocate(strlen(text) + 1), text); }

static void consider_as_provider(const struct image *image) {
    if (!image_find(image, "omp_get_max_threads", NULL) || provider_at(image->dynamic)) return;
    bool is_llvm = image_find(image, "__kmpc_fork_call", NULL);
    if (!is_llvm && !image_find(image, "GOMP_barrier", NULL)) return;
    struct provider *provider = allocate(sizeof *provider);
    provider->image = *image;
    provider->image.path = copy_of(image->path);
    provider->is_gnu = !is_llvm;
    on_provider_found(provider);
    struct provider *_Atomic *last = &providers;
    while (*last) last = &(*last)->next;
    *last = provider;
}

static bool describes(const struct client *client, const struct image *image) {
    return client->start == image->start && client->end == image->end && strcmp(client->path, image->path) == 0;
}

// Readers may hold a record at any time, so it is only marked; an equal one is revived instead of added.
static void publish_client(const struct image *image, struct provider *provider) {
    uint64_t notes = on_client_found(image, provider);
    struct client *same = NULL;
    for (struct client *client = clients; client; client = client->next)
        if (describes(client, image) && client->provider == provider && client->notes == notes) same = client;
    if (!same) {
        same = allocate(sizeof *same);
        *same = (struct client){image->start, image->end, provider, notes, copy_of(image->path), true, clients};
        clients = same;
    }
    same->loaded = true;
    for (struct client *client = clients; client; client = client->next)
        if (client != same && client->start < image->end && image->start < client->end) client->loaded = false;
}

static void forget_unloaded_clients(const struct survey *survey) {
    for (struct client *client = clients; client; client = client->next) {
        size_t index = 0;
        while (index < survey->count && !describes(client, &survey->images[index])) index++;
        if (index == survey->count) client->loaded = false;
    }
}

// False if it has to be repeated once the global scope is known.
static bool examine_new_images(struct survey *survey) {
    size_t first = survey->count - survey->new_count;
    for (size_t index = first; index < survey->count; index++) consider_as_provider(&survey->images[index]);
    struct provider *leader = provider_at(survey->global_llvm_definition);
    if (leader) leader->leads_global_scope = true;
    for (size_t index = first; index < survey->count; index++) {
        const struct image *image = &survey->images[index];
        struct provider *provider = provider_at(image->dynamic);
        if (!provider && !imports_openmp(image)) continue;
        // A failed dlopen makes older objects look new. They keep the runtime that they were bound to.
        const struct client *known = loader_client_at(image->dynamic);
        if (!provider && known && describes(known, image)) provider = known->provider;
        if (!provider && providers) {
            if (!survey->knows_global) return false;
            provider = provider_for(survey->images, survey->count, index, provider_at(survey->global_definition));
        }
        publish_client(image, provider);
    }
    for (size_t index = first; active && index < survey->count; index++) on_object_found(&survey->images[index]);
    return true;
}

static int count_object(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct census *census = argument;
    *census = (struct census){census->objects + 1, info->dlpi_adds, info->dlpi_subs};
    return info->dlpi_adds == surveyed_loads;
}

// False if nothing was loaded since the last survey.
static bool take_census(struct census *census) { return !dl_iterate_phdr(count_object, census); }

static int collect_object(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct survey *survey = argument;
    bool is_new = survey->position++ >= survey->first_new_position;
    if (image_open(&survey->images[survey->count], info)) {
        survey->count++;
        survey->new_count += is_new;
    }
    return survey->position == survey->census.objects;
}

static void survey_objects(struct survey *survey) {
    const struct census *census = &survey->census;
    if (!take_census(&survey->census)) return;
    unsigned long long loads = census->loads - surveyed_loads;
    survey->images = allocate(census->objects * sizeof *survey->images);
    survey->first_new_position = loads < census->objects ? census->objects - loads : 0;
    dl_iterate_phdr(collect_object, survey);
    if (census->unloads != surveyed_unloads) forget_unloaded_clients(survey);
    survey->needs_global = !examine_new_images(survey);
    if (!survey->needs_global) {
        surveyed_loads = census->loads;
        surveyed_unloads = census->unloads;
    }
    free(survey->images);
}

// Does the whole survey from the first callback, to hold the (recursive) lock throughout.
static int survey_under_lock(struct dl_phdr_info *info, size_t size, void *survey) {
    (void)info, (void)size;
    survey_objects(survey);
    return 1;
}

// The lock of dl_iterate_phdr keeps every object mapped, but a heap profiler's malloc can deadlock under it: it waits
// for the unwinder, in which another thread waits for that lock. A notice does without, as dlopen holds off dlclose.
static void run_survey(struct survey *survey, bool is_notice) {
    if (!take_census(&(struct census){0})) return;
    pthread_mutex_lock(&surveying);
    if (is_notice)
        survey_objects(survey);
    else
        dl_iterate_phdr(survey_under_lock, survey);
    pthread_mutex_unlock(&surveying);
}

static void *find_globally(const char *name) {
    void *definition = dlsym(RTLD_DEFAULT, name);
    if (!definition) dlerror();
    return definition;
}

static void refresh(bool is_notice) {
    int saved_errno = errno;
    if (!atomic_exchange(&started, true)) {
        finish_sanitizer_check();
        active = on_first_survey();
    }
    struct survey survey = {0};
    run_survey(&survey, is_notice);
    if (survey.needs_global) {
        // dlsym takes the loader's outer lock, so it cannot run inside the survey.
        survey = (struct survey){.global_definition = find_globally("omp_get_max_threads"),
                                 .global_llvm_definition = find_globally("__kmpc_fork_call"),
                                 .knows_global = true};
        run_survey(&survey, is_notice);
    }
    errno = saved_errno;
}

void loader_refresh(void) { refresh(false); }

// Done from the provider's own start-up code: any earlier, dlopen would run its constructors out of order.
static void keep_loaded(struct provider *provider) {
    if (!provider || provider->pinned || !provider->image.path[0]) return;
    provider->pinned = true;
    if (!dlopen(provider->image.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) dlerror();
}

static void notice_load(const void *starting) {
    heard_of_a_load = true;
    // A library linked with -z initfirst, as valgrind's is, starts before libc has an environment. More notices follow.
    if (!environ && !started) return;
    refresh(true);
    keep_loaded(provider_at(starting));
    on_load_notice(starting);
}

EXPORT void __gmon_start__(void);
EXPORT void __gmon_start__(void) { notice_load(__builtin_return_address(0)); }

void unspin_load_notice(const void *starting) { notice_load(starting); }
