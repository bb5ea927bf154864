// Receives the loader's notices.
#include "observer/libraries.h"
#include "handover/handover.h"
#include "observer/python_line.h"
#include "observer/requests.h"
#include "observer/runtimes.h"
#include "observer/slot.h"
#include "observer/spins.h"
#include "observer/threads.h"
#include "spin/copies.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

// Newest first. Written only under the survey's lock; entries are never removed.
static struct library *_Atomic libraries;
static _Atomic bool has_news;
static bool is_starting = true;
static __typeof__(unspin_load_notice) *runtime_load_notice;
static void (*next_load_notice)(void);

struct library *library_at(const void *address) {
    struct library *library = atomic_load_explicit(&libraries, memory_order_acquire);
    while (library && (uintptr_t)address - library->start >= library->end - library->start) library = library->next;
    return library;
}

uint64_t publish_library(struct shared_slot *slot, struct library *library) {
    if (!library) return 0;
    if (library->published) return library->published;
    uint64_t index = count_up(&slot->library_count, 1) - 1;
    if (index >= MAX_LIBRARIES) return 0;
    uint32_t unpublished = 0;
    if (!atomic_compare_exchange_strong(&library->published, &unpublished, index)) return unpublished;
    struct shared_library *entry = &slot->libraries[index];
    entry->path = save_text(slot, library->path, PATH_MAX);
    entry->loaded_ns = library->loaded_ns;
    entry->loaded_cpus = library->loaded_cpus;
    entry->runtime_kind = library->runtime_kind;
    entry->has_unseen_regions = library->has_unseen_regions;
    entry->has_timed_waits = library->has_timed_waits;
    entry->ready = true;
    return index;
}

void publish_libraries_of_interest(struct shared_slot *slot) {
    for (struct library *library = libraries; library; library = library->next)
        if (library->is_of_interest) publish_library(slot, library);
}

void forget_published_libraries(void) {
    for (struct library *library = libraries; library; library = library->next)
        if (library->published) library->published = 0;
}

static bool is_the_systems(const char *path) {
    static const char *const names[] = {"/libc.",  "/libc-",    "/libpthread", "/libstdc++",
                                        "/libc++", "/libgcc_s", "/ld-",        "/libunspin"};
    for (size_t index = 0; index < COUNT_OF(names); index++)
        if (strstr(path, names[index])) return true;
    return false;
}

static struct library *remember(const struct image *image) {
    char program[PATH_MAX] = "";
    if (!image->path[0] && readlink("/proc/self/exe", program, sizeof program - 1) < 0) program[0] = '\0';
    const char *path = image->path[0] ? image->path : program;
    struct library *library = library_at(image->dynamic);
    if (library && library->start == image->start && strcmp(library->path, path) == 0) return library;
    library = allocate(sizeof *library + strlen(path) + 1);
    strcpy(library->path, path);
    library->base = image->base;
    library->start = image->start;
    library->end = image->end;
    library->code_start = image->code ? image->base + image->code->p_vaddr : 0;
    library->code_size = image->code ? image->code->p_memsz : 0;
    library->loaded_ns = monotonic_ns();
    library->is_of_interest = is_library_of_interest(path);
    library->is_cpp_runtime = strstr(path, "/libstdc++");
    library->is_the_systems = is_the_systems(path);
    library->next = libraries;
    libraries = library;
    if (library->is_of_interest) has_news = true;
    return library;
}

bool on_first_survey(void) {
    begin_hand_over();
    attach_to_doctor();
    // libunspin.so, when it is preloaded after us, needs these notices too.
    runtime_load_notice = dlsym(RTLD_NEXT, "unspin_load_notice");
    if (!runtime_load_notice) next_load_notice = dlsym(RTLD_NEXT, "__gmon_start__");
    dlerror();
    return true;
}

void on_provider_found(struct provider *provider) {
    struct library *library = remember(&provider->image);
    library->runtime_kind = provider->is_gnu ? GNU_RUNTIME : KMP_RUNTIME;
    library->is_of_interest = true;
    has_news = true;
    provider->data = describe_runtime(provider, library);
}

uint64_t on_client_found(const struct image *image, struct client *client) {
    const struct provider *provider = client->provider;
    if (provider && provider->image.start != image->start && enters_unseen(image)) {
        struct library *runtime = ((struct runtime *)provider->data)->library;
        struct shared_slot *slot = current_slot();
        runtime->has_unseen_regions = true;
        if (slot && runtime->published) slot->libraries[runtime->published].has_unseen_regions = true;
    }
    if (provider && provider->image.start != image->start && shared_header()) {
        remember(image);
        watch_openmp_requests(image, provider, runtime_load_notice);
    }
    return (uintptr_t)bound_kmp_provider(image);
}

void on_object_found(const struct image *image) {
    struct library *library = remember(image);
    note_if_described(image);
    watch_ctypes_lookups(image);
    // Objects come in search order, and a real runtime hides whatever follows it.
    static bool is_past_observer, is_past_a_runtime;
    is_past_a_runtime |= library->runtime_kind != NO_RUNTIME;
    if (is_starting && is_past_observer && !is_past_a_runtime) consider_as_interposer(image, library);
    is_past_observer |= library == library_at((const void *)on_object_found);
}

static void announce_new_libraries(void) {
    int saved_errno = errno;
    struct shared_slot *slot = claim_slot();
    for (struct library *library = libraries; slot && library; library = library->next) {
        if (!library->is_of_interest || library->is_announced) continue;
        library->is_announced = true;
        uint64_t index = publish_library(slot, library);
        struct shared_event *event = begin_event(slot, EVENT_LOAD);
        if (!event) continue;
        event->library = index;
        note_python_line(slot, &event->place);
        publish_event(event, EVENT_LOAD);
    }
    errno = saved_errno;
}

// Libraries that load together are found at once, but the constructors of one may narrow the mask for the next.
static void note_cpus_at_start_of(struct library *library) {
    cpu_mask mask;
    if (!library || !library->is_of_interest || !get_affinity(&mask)) return;
    library->loaded_cpus = mask_count(&mask);
    struct shared_slot *slot = current_slot();
    if (slot && library->published) slot->libraries[library->published].loaded_cpus = library->loaded_cpus;
}

void on_load_notice(const void *starting) {
    is_starting = false;
    note_cpus_at_start_of(library_at(starting));
    if (atomic_exchange(&has_news, false)) announce_new_libraries();
    // Only one of us can redirect OpenBLAS's waits, and a program under `unspin run` is to be seen cured.
    if (runtime_load_notice)
        runtime_load_notice(starting);
    else
        time_waits_if_described(starting);
    if (next_load_notice) next_load_notice();
}

__attribute__((constructor)) static void start_observing(void) {
    int saved_errno = errno;
    // No notice comes in a program that defines __gmon_start__ itself.
    if (!loader_hears_of_loads()) loader_refresh();
    is_starting = false;
    find_python();
    claim_slot_if_expected();
    errno = saved_errno;
}

__attribute__((destructor)) static void finish_observing(void) { note_final_times(); }
