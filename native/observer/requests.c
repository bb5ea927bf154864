#include "observer/requests.h"
#include "observer/libraries.h"
#include "observer/python_line.h"
#include "observer/slot.h"
#include "observer/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <string.h>

#define MAX_ACCESSORS 48
#define MAX_POOLS 16
#define LARGEST_COUNT 4096
// A library's first call may only repeat the default, and the program's own call for the same count must still show.
#define ALWAYS_NOTED_CALLS 4
#define MOST_NOTED_CALLS 16

typedef long accessor_function(long, long, long, long, long, long);

// Calls that race can leave these facts in either order. They decide nothing in the program.
struct pool {
    struct library *_Atomic library;
    _Atomic int count;
    _Atomic int ended_limit; // the count from which the end of a limit has raised it
    _Atomic int lasting;     // the count from which the start of a block has raised it
};

struct accessor {
    accessor_function *_Atomic real; // stored last
    struct library *caller;          // null for ctypes
    struct pool *pool;
    bool sets, is_per_thread;
    _Atomic int last_count;
    _Atomic uint64_t calls, noted_calls;
};

static struct pool pools[MAX_POOLS];
static struct accessor accessors[MAX_ACCESSORS];
static _Atomic size_t accessor_count;

// What this thread has read of each pool: since it last set it, and ever, as one bit for each count.
static THREAD_LOCAL struct { uint16_t fresh[MAX_POOLS], ever[MAX_POOLS]; } readings;

static uint16_t bit_of(int count) { return 1u << count % 16; }

static void note_request(struct shared_slot *slot, struct accessor *accessor, int count) {
    bool is_new = atomic_exchange(&accessor->last_count, count) != count;
    if (!(accessor->calls++ < ALWAYS_NOTED_CALLS || is_new) || accessor->noted_calls++ >= MOST_NOTED_CALLS) return;
    struct shared_event *event = begin_event(slot, EVENT_REQUEST);
    if (!event) return;
    event->library = publish_library(slot, accessor->pool->library);
    event->number = count;
    if (accessor->caller) event->name = save_text(slot, accessor->caller->path, PATH_MAX);
    read_python_line(slot, &event->place);
    publish_event(event, EVENT_REQUEST);
}

// A block reads the count, sets its own, and at its end writes back what it read. If it began inside another block and
// outlives that one, it writes back a limit that has ended.
static void follow_blocks(struct shared_slot *slot, struct pool *pool, int count) {
    size_t index = pool - pools;
    int before = atomic_exchange(&pool->count, count);
    bool starts_block = readings.fresh[index] == before;
    struct shared_library *entry = &slot->libraries[publish_library(slot, pool->library)];
    if (count > before) {
        if (starts_block) pool->lasting = before;
        pool->ended_limit = starts_block ? 0 : before;
        entry->left_count = 0;
    } else if (count < before && !starts_block && count == pool->ended_limit && count != pool->lasting &&
               readings.ever[index] & bit_of(count)) {
        entry->left_ns = monotonic_ns();
        entry->count_before_left = before;
        read_python_line(slot, &entry->left_at);
        entry->left_count = count;
    }
}

static void note_access(struct accessor *accessor, int count) {
    struct shared_slot *slot = count > 0 && count <= LARGEST_COUNT ? current_slot() : NULL;
    if (!slot) return;
    size_t index = accessor->pool - pools;
    bool is_shared = !accessor->is_per_thread || is_main_thread(slot);
    if (accessor->sets) {
        bool writes_back = !accessor->caller && !readings.fresh[index] && readings.ever[index] & bit_of(count);
        if (!writes_back) note_request(slot, accessor, count);
        if (is_shared) follow_blocks(slot, accessor->pool, count);
        readings.fresh[index] = 0;
    } else {
        if (is_shared) accessor->pool->count = count;
        readings.fresh[index] = count;
        readings.ever[index] |= bit_of(count);
    }
}

// The function's signature is unknown, so it gets every integer register, before anything touches the others.
__attribute__((noinline, no_sanitize("undefined"))) static long forward(long a, long b, long c, long d, long e, long f,
                                                                        struct accessor *accessor) {
    long result = accessor->real(a, b, c, d, e, f);
    int saved_errno = errno;
    note_access(accessor, accessor->sets ? a : result);
    errno = saved_errno;
    return result;
}

// clang-format off
#define EIGHT(X, row) X(row, 0) X(row, 1) X(row, 2) X(row, 3) X(row, 4) X(row, 5) X(row, 6) X(row, 7)
#define EACH(X) EIGHT(X, 0) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4) EIGHT(X, 5)
// clang-format on
#define DEFINE_STAND_IN(row, column)                                                                                   \
    static long stand_in_##row##column(long a, long b, long c, long d, long e, long f) {                               \
        return forward(a, b, c, d, e, f, &accessors[8 * row + column]);                                                \
    }
#define LIST_STAND_IN(row, column) stand_in_##row##column,
EACH(DEFINE_STAND_IN)
static accessor_function *const stand_ins[MAX_ACCESSORS] = {EACH(LIST_STAND_IN)};

static struct pool *pool_of(struct library *library) {
    for (struct pool *pool = pools; pool < pools + MAX_POOLS; pool++) {
        struct library *found = NULL;
        if (atomic_compare_exchange_strong(&pool->library, &found, library) || found == library) return pool;
    }
    return NULL;
}

// The function itself where there is no room.
static void *stand_in_for(void *function, struct library *caller, bool sets, bool is_per_thread) {
    struct library *library = library_at(function);
    // unspin's runtime tells its callers apart by their addresses.
    struct pool *pool = library && !strstr(library->path, "/libunspin") ? pool_of(library) : NULL;
    if (!pool) return function;
    for (size_t index = 0; index < MAX_ACCESSORS; index++)
        if (accessors[index].real == function && accessors[index].caller == caller) return stand_ins[index];
    size_t index = accessor_count++;
    if (index >= MAX_ACCESSORS) return function;
    struct accessor *accessor = &accessors[index];
    accessor->caller = caller;
    accessor->pool = pool;
    accessor->sets = sets;
    accessor->is_per_thread = is_per_thread;
    accessor->real = function;
    return stand_ins[index];
}

void watch_openmp_requests(const struct image *image, const struct provider *provider, bool is_interposed) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        if (!import.may_be_lazy || strcmp(import.name, "omp_set_num_threads") != 0) continue;
        void *function = import_target(&import);
        if (image_holds(image, function))
            function = is_interposed ? NULL : image_find(&provider->image, import.name, NULL);
        if (function && image_holds(&provider->image, function))
            image_rewrite_slot(image, import.slot, stand_in_for(function, library_at(image->dynamic), true, true));
    }
}

static void *look_up_for_ctypes(void *handle, const char *name) {
    void *function = dlsym(handle, name);
    if (!function) return NULL;
    bool is_openmp = strncmp(name, "omp_", 4) == 0, sets = strcasestr(name, "set_num_threads");
    bool gets = strcasestr(name, "get_max_threads") || (!is_openmp && strcasestr(name, "get_num_threads"));
    // Only a function can have a stand-in.
    const struct library *library = sets || gets ? library_at(function) : NULL;
    if (!library || (uintptr_t)function - library->code_start >= library->code_size) return function;
    return stand_in_for(function, NULL, sets, is_openmp || strcasestr(name, "_local"));
}

void watch_ctypes_lookups(const struct image *image) {
    // Some builds of Python have the module built in.
    if (shared_header() && (image_find(image, "PyInit__ctypes", NULL) || image_find(image, "Py_IsInitialized", NULL)))
        image_rewrite_import(image, "dlsym", look_up_for_ctypes);
}
