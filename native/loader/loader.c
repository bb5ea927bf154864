#include "loader/loader.h"
#include "loader/sanitizer.h"
#include "loader/scope.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct provider *_Atomic providers;
static _Atomic bool started, heard_of_a_load;
static bool active;

struct provider *loader_providers(void) {
    return atomic_load_explicit(&providers, memory_order_acquire);
}

bool loader_hears_of_loads(void) { return heard_of_a_load; }

bool is_openmp_symbol(const char *name) {
    switch (name[0]) {
    case 'G':
        return strncmp(name, "GOMP_", 5) == 0 || strncmp(name, "GOACC_", 6) == 0;
    case 'o':
        return strncmp(name, "omp_", 4) == 0 || strncmp(name, "ompc_", 5) == 0;
    case 'k':
        return strncmp(name, "kmp_", 4) == 0;
    default:
        return name[0] == '_' && name[1] == '_' && name[2] == 'k' && strncmp(name, "__kmpc_", 7) == 0;
    }
}

static bool imports_openmp(const struct image *image) {
    struct import import;
    for (size_t cursor = 0; image_next_reference(image, &cursor, &import);)
        if (is_openmp_symbol(import.name)) return true;
    return false;
}

static void consider_as_provider(const struct image *image) {
    if (!image_find(image, "omp_get_max_threads", NULL) || provider_at(image->dynamic)) return;
    bool is_llvm = image_find(image, "__kmpc_fork_call", NULL);
    if (!is_llvm && !image_find(image, "GOMP_barrier", NULL)) return;
    struct provider *provider = allocate(sizeof *provider);
    provider->image = *image;
    provider->image.path = strcpy(allocate(strlen(image->path) + 1), image->path);
    provider->is_gnu = !is_llvm;
    provider->was_running = came_before_us(image) && !we_were_preloaded();
    on_provider_found(provider);
    struct provider *_Atomic *last = &providers;
    while (*last) last = &(*last)->next;
    *last = provider;
}

static void examine(const struct image *image, const struct link_map *object) {
    struct client facts = {.provider = provider_at(image->dynamic), .object = object};
    facts.uses_openmp = facts.provider || imports_openmp(image);
    if (facts.uses_openmp) {
        if (!facts.provider && providers) facts.provider = provider_for(image);
        facts.llvm_provider = llvm_provider_for(image, facts.provider);
        facts.notes = on_client_found(image, &facts);
    }
    record_object(image, &facts);
}

static struct client *record_of(const struct link_map *object) {
    struct client *record = record_at(object->l_ld);
    return record && record->object == object && strcmp(record->path, object->l_name) == 0 ? record : NULL;
}

// New objects are at the end of the list, so a survey takes no longer however many came before.
static void survey(struct link_map *from, const struct link_map *reloaded) {
    if (!atomic_exchange(&started, true)) active = on_first_survey();
    struct link_map *first = from;
    while (first->l_prev && !record_of(first->l_prev)) first = first->l_prev;
    size_t room = 0;
    for (const struct link_map *object = first; object; object = object->l_next)
        room += object == reloaded || !record_of(object);
    if (!room) return;

    struct image *images = allocate_unaligned(room * (sizeof *images + sizeof first));
    struct link_map **objects = (struct link_map **)(images + room);
    size_t count = 0;
    for (struct link_map *object = first; object; object = object->l_next)
        if ((object == reloaded || !record_of(object)) && image_of(object, &images[count])) objects[count++] = object;
    for (size_t index = 0; index < count; index++) note_dependencies(&images[index]);
    for (size_t index = 0; index < count; index++) consider_as_provider(&images[index]);
    for (size_t index = 0; index < count; index++) examine(&images[index], objects[index]);
    for (size_t index = 0; active && index < count; index++) on_object_found(&images[index]);
    free(images);
}

static void survey_all(void *unused) {
    (void)unused;
    survey(own_object(), NULL);
}

static void survey_at_notice(void *starting) {
    struct link_map *object = object_at(starting);
    if (!object) object = own_object();
    // A library that is loaded again often has the same place, and only its second start tells.
    struct client *record = record_of(object);
    if (!record || record->has_started) survey(object, object);
    if ((record = record_of(object))) record->has_started = true;
}

static void while_held(void (*action)(void *), const void *argument) {
    int saved_errno = errno;
    if (!started) finish_sanitizer_check();
    with_objects_held(action, (void *)argument);
    errno = saved_errno;
}

// Not before the provider's own start-up code, or dlopen would run its constructors out of order.
static void keep_loaded(struct provider *provider) {
    if (!provider || provider->pinned || !provider->image.path[0]) return;
    provider->pinned = true;
    if (!dlopen(provider->image.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) dlerror();
}

// For those that gave us no notice.
static void keep_all_loaded(void) {
    for (struct provider *provider = providers; provider; provider = provider->next)
        if (!heard_of_a_load || provider->was_running) keep_loaded(provider);
}

__attribute__((constructor)) static void keep_earlier_providers(void) {
    if (heard_of_a_load) keep_all_loaded();
}

void loader_refresh(void) {
    while_held(survey_all, NULL);
    keep_all_loaded();
}

// Where asking takes a lock, each page is asked about once.
static bool is_generated(const void *address) {
    static _Atomic uintptr_t pages[256];
    uintptr_t page = (uintptr_t)address / 4096;
    if (pages[page % COUNT_OF(pages)] == page) return true;
    if (object_at(address)) return false;
    pages[page % COUNT_OF(pages)] = page;
    return true;
}

const struct client *loader_learn_client_at(const void *address) {
    const struct client *client = loader_client_at(address);
    if (client || record_at(address)) return client;
    // Generated code lies in no object, and must not wait for the lock at every call.
    bool may_be_in_object =
        !started || (objects_are_found_freely() ? object_at(address) != NULL : !is_generated(address));
    if (may_be_in_object) loader_refresh();
    return loader_client_at(address);
}

void loader_supply_runtime(const char *file_name) {
    if (!dlopen(file_name, RTLD_LAZY | RTLD_GLOBAL)) dlerror();
    loader_refresh();
}

static void notice_load(const void *starting) {
    heard_of_a_load = true;
    // A library linked with -z initfirst, as valgrind's is, starts before libc has an environment. More notices follow.
    if (!environ && !started) return;
    while_held(survey_at_notice, starting);
    keep_loaded(provider_at(starting));
    on_load_notice(starting);
}

EXPORT void __gmon_start__(void);
EXPORT void __gmon_start__(void) { notice_load(__builtin_return_address(0)); }

void unspin_load_notice(const void *starting) { notice_load(starting); }
