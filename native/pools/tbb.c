#include "pools/tbb.h"
#include "loader/objects.h"
#include "sizing/budget.h"
#include "sizing/counts.h"
#include "wait/mutex.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

// These layouts and names are fixed for as long as the library's name ends in .so.12.
#define NAMESPACE "_ZN3tbb6detail2r1"
#define ACTIVE_VALUE NAMESPACE "27global_control_active_valueEi"
#define MAX_ALLOWED_PARALLELISM 0
#define RELEASE_ONLY 0

struct control {
    size_t value;
    intptr_t reserved;
    int parameter;
};

struct arena {
    intptr_t traits;
    int state;
    void *body;
    int max_concurrency; // negative unless the program chose it
};

struct observer {
    void *methods, *proxy;
    intptr_t busy;
    struct arena *arena; // or null
};

// Set once, as TBB is found.
static struct {
    struct image image;
    unsigned cpus;
    void (*create)(struct control *), (*destroy)(struct control *), (*initialize)(struct arena *);
    void (*observe)(struct observer *, bool);
    bool (*finalize)(void *handle, intptr_t mode);
    size_t (*active_value)(int parameter);
    void (*begin_work)(void *context), (*enqueue)(void *task, struct arena *);
} tbb;

static mutex lock;          // over the rest
static struct control ours; // held while its value is not 0
static unsigned wanted, programs_controls, finalizers;
static _Atomic unsigned largest_arena;
static _Atomic bool is_ready, is_left_alone, has_had_work;
// A worker may have been holding one of TBB's locks at the fork.
static bool has_lost_threads;

// No control can be made before TBB's constructors have run, so ours waits for a client to start after them. These are
// written as libraries load.
static _Atomic bool has_started;
static _Atomic uintptr_t client_start, client_end;

// The value of our control, or 0 for none.
static size_t limit(void) {
    if (!wanted || programs_controls || finalizers || is_left_alone) return 0;
    if (wanted > tbb.cpus) return wanted;
    unsigned count = wanted > largest_arena ? wanted : largest_arena;
    return count < tbb.cpus ? count : 0;
}

static void apply(void) {
    if (!is_ready || ours.value == limit()) return;
    if (ours.value) tbb.destroy(&ours);
    ours = (struct control){.value = limit(), .parameter = MAX_ALLOWED_PARALLELISM};
    if (ours.value) tbb.create(&ours);
}

static void create(struct control *control) {
    mutex_lock(&lock, NULL);
    tbb.create(control);
    programs_controls += control->parameter == MAX_ALLOWED_PARALLELISM;
    apply();
    mutex_unlock(&lock);
}

static void destroy(struct control *control) {
    mutex_lock(&lock, NULL);
    programs_controls -= programs_controls && control->parameter == MAX_ALLOWED_PARALLELISM;
    apply();
    tbb.destroy(control);
    mutex_unlock(&lock);
}

static void make_room_for(const struct arena *arena) {
    if (arena->max_concurrency <= (int)largest_arena) return;
    mutex_lock(&lock, NULL);
    if (arena->max_concurrency > (int)largest_arena) largest_arena = (unsigned)arena->max_concurrency;
    apply();
    mutex_unlock(&lock);
}

static void initialize(struct arena *arena) {
    has_had_work = true;
    make_room_for(arena);
    tbb.initialize(arena);
}

// This initializes the observer's arena itself, as happens to each of numba's.
static void observe(struct observer *observer, bool enable) {
    if (enable && observer->arena && !observer->arena->body) make_room_for(observer->arena);
    tbb.observe(observer, enable);
}

// It waits for every task, and with a count of 1 no worker would run one that was left behind, as numba leaves one.
// If it throws, our control stays aside.
static bool finalize(void *handle, intptr_t mode) {
    if (mode == RELEASE_ONLY) return tbb.finalize(handle, mode);
    mutex_lock(&lock, NULL);
    finalizers++;
    apply();
    mutex_unlock(&lock);
    bool has_joined = tbb.finalize(handle, mode);
    mutex_lock(&lock, NULL);
    finalizers--;
    apply();
    mutex_unlock(&lock);
    return has_joined;
}

// Every algorithm, task group and graph makes a context first.
static void begin_work(void *context) {
    if (!has_had_work) has_had_work = true;
    tbb.begin_work(context);
}

static void enqueue(void *task, struct arena *arena) {
    if (!has_had_work) has_had_work = true;
    tbb.enqueue(task, arena);
}

static const struct entry {
    const char *name;
    void *ours, *theirs; // the latter is a member of `tbb`
    bool only_gives_work;
} entries[] = {
    {NAMESPACE "7destroyERNS0_2d114global_controlE", destroy, &tbb.destroy, false},
    {NAMESPACE "6createERNS0_2d114global_controlE", create, &tbb.create, false},
    {NAMESPACE "10initializeERNS0_2d115task_arena_baseE", initialize, &tbb.initialize, false},
    {NAMESPACE "7observeERNS0_2d123task_scheduler_observerEb", observe, &tbb.observe, false},
    {NAMESPACE "8finalizeERNS0_2d121task_scheduler_handleEl", finalize, &tbb.finalize, false},
    {NAMESPACE "10initializeERNS0_2d118task_group_contextE", begin_work, &tbb.begin_work, true},
    {NAMESPACE "7enqueueERNS0_2d14taskEPNS2_15task_arena_baseE", enqueue, &tbb.enqueue, true},
};

static void after_fork(void) {
    lock = MUTEX_FREE;
    has_lost_threads = has_had_work;
}

// False if it has been unloaded. Afterwards it cannot be.
static bool keep_loaded(void) {
    if (dlopen(tbb.image.path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) return true;
    dlerror();
    return false;
}

void size_if_tbb_client(const void *starting) {
    uintptr_t address = (uintptr_t)starting;
    if (!tbb.image.path || is_ready) return;
    if (image_holds(&tbb.image, starting)) has_started = keep_loaded();
    if (!has_started || address < client_start || address >= client_end) return;
    claim_share();
    mutex_lock(&lock, NULL);
    is_ready = true;
    if (!wanted && !counts_are_kept()) wanted = own_startable_counts().tbb;
    apply();
    mutex_unlock(&lock);
}

static void leave_alone(void) {
    mutex_lock(&lock, NULL);
    is_left_alone = true;
    apply();
    mutex_unlock(&lock);
}

static bool is_other_copy(const struct image *image, void *unused) {
    (void)unused;
    return image->dynamic != tbb.image.dynamic && image_find(image, ACTIVE_VALUE, NULL);
}

// False if the client might make a control or an arena that we would not see.
static bool redirect_client(const struct image *image) {
    bool is_client = false;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        if (strncmp(import.name, NAMESPACE, strlen(NAMESPACE)) || !*import.slot) continue;
        for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
            if (strcmp(import.name, entry->name)) continue;
            // With two copies loaded, the client's other imports may be bound to either.
            if (!is_client && loader_each_image(is_other_copy, NULL)) return false;
            is_client = true;
            client_start = image->start;
            client_end = image->end;
            if (image_rewrite_slot(image, import.slot, entry->ours)) continue;
            if (!entry->only_gives_work) return false;
            has_had_work = true;
        }
    }
    return true;
}

static bool cannot_redirect(const struct image *image, void *unused) {
    (void)unused;
    return !redirect_client(image);
}

// Wheels put a hash after the first word.
static bool is_named_tbb(const char *name) {
    if (!name || (strncmp(name, "libtbb.", 7) && strncmp(name, "libtbb-", 7))) return false;
    const char *version = strstr(name, ".so.");
    return version && (strcmp(version, ".so.12") == 0 || strncmp(version, ".so.12.", 7) == 0);
}

static void adopt(const struct image *image) {
    tbb.active_value = image_find(image, ACTIVE_VALUE, NULL);
    if (!tbb.active_value) return;
    for (const struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        void *function = image_find(image, entry->name, NULL);
        if (!function) return;
        memcpy(entry->theirs, &function, sizeof function);
    }
    cpu_mask allowed;
    get_pools_mask(&allowed);
    tbb.cpus = mask_count(&allowed);
    tbb.image = *image;
    tbb.image.path = strcpy(allocate(strlen(image->path) + 1), image->path);
    // Its clients were reported before it.
    is_left_alone = loader_each_image(cannot_redirect, NULL);
    pthread_atfork(NULL, NULL, after_fork);
}

void follow_if_tbb(const struct image *image) {
    if (!tbb.image.path) {
        if (is_named_tbb(image->soname)) adopt(image);
    } else if (!is_left_alone && !redirect_client(image)) {
        leave_alone();
    }
}

void unspin_size_tbb(int count) {
    // Where TBB was running before we were loaded, the program may hold a control that we never saw.
    bool is_late = tbb.image.path && !is_ready && !has_started && keep_loaded() && !has_started;
    mutex_lock(&lock, NULL);
    if (is_late) {
        if (tbb.active_value(MAX_ALLOWED_PARALLELISM) != tbb.cpus) is_left_alone = true;
        is_ready = has_had_work = true;
    }
    if (!has_lost_threads) wanted = (unsigned)count;
    apply();
    mutex_unlock(&lock);
}
