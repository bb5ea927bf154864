#include "pools/opencv.h"
#include "loader/objects.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

enum { LOCK, UNLOCK, SIGNAL, BROADCAST, DESTROY, JOIN, NEW, CREATE, CALL_COUNT };
static const char *const names[CALL_COUNT] = {"pthread_mutex_lock",
                                              "pthread_mutex_unlock",
                                              "pthread_cond_signal",
                                              "pthread_cond_broadcast",
                                              "pthread_cond_destroy",
                                              "pthread_join",
                                              "_Znwm",
                                              "pthread_create"};

// Set once, as cv2 is imported. A function has a slot for calls, and another if its address is taken.
static struct image opencv;
static struct slot {
    int call;
    void **address, *saved;
} slots[2 * CALL_COUNT];
static size_t slot_count;
static void *refuse_memory;

static _Atomic bool has_threads;
// Set while there may be threads from before we watched. The first child that finds none says so here, for its parent.
static _Atomic bool *found_no_earlier_threads;
static bool has_locked_pool, pool_was_empty; // in the child's one thread

static bool redirect(int call, void *function) {
    bool succeeded = true;
    for (struct slot *slot = slots; slot < slots + slot_count; slot++)
        if (slot->call == call) succeeded &= image_rewrite_slot(&opencv, slot->address, function);
    return succeeded;
}

static int create_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    has_threads = true;
    return pthread_create(thread, attributes, start, argument);
}

static int do_nothing(void) { return 0; }

static int pretend_to_join(void) {
    pool_was_empty = false;
    return 0;
}

// The first lock is over the pool's list of threads, which is half changed if a lost thread holds that. OpenCV
// allocates before it touches the list, so failing there leaves all as it was. Later locks are each one worker's.
static int lock(pthread_mutex_t *mutex) {
    if (has_locked_pool) return 0;
    has_locked_pool = true;
    if (pthread_mutex_trylock(mutex) == 0) return pthread_mutex_unlock(mutex);
    pool_was_empty = false;
    redirect(NEW, refuse_memory);
    return 0;
}

static bool find_slots(const struct image *image, void *address) {
    if (!image_holds(image, address)) return false;
    opencv = *image;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import) && slot_count < COUNT_OF(slots);)
        for (int call = 0; call < CALL_COUNT; call++)
            if (strcmp(import.name, names[call]) == 0) slots[slot_count++] = (struct slot){call, import.slot, NULL};
    return true;
}

bool unspin_watch_opencv(const void *address, void *throw_bad_alloc, bool may_have_threads) {
    slot_count = 0;
    loader_each_image(find_slots, (void *)address);
    unsigned found = 0;
    for (size_t i = 0; i < slot_count; i++) found |= 1u << slots[i].call;
    if (found != (1u << CALL_COUNT) - 1 || slot_count == COUNT_OF(slots)) return false;
    refuse_memory = throw_bad_alloc;
    if (may_have_threads) {
        void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED)
            has_threads = true;
        else
            found_no_earlier_threads = page;
    }
    if (!redirect(CREATE, create_thread)) has_threads = true;
    return true;
}

bool unspin_opencv_has_threads(void) { return has_threads || (found_no_earlier_threads && !*found_no_earlier_threads); }

void unspin_end_dropping_opencv(void) {
    if (found_no_earlier_threads && pool_was_empty) *found_no_earlier_threads = true;
    // Its own children see another pool than its parent's, and must not speak for that.
    if (found_no_earlier_threads && !pool_was_empty) has_threads = true;
    found_no_earlier_threads = NULL;
    for (struct slot *slot = slots; slot < slots + slot_count; slot++)
        image_rewrite_slot(&opencv, slot->address, slot->saved);
}

bool unspin_begin_dropping_opencv(void) {
    for (struct slot *slot = slots; slot < slots + slot_count; slot++) slot->saved = *slot->address;
    has_locked_pool = false;
    bool succeeded = redirect(LOCK, lock);
    for (int call = UNLOCK; call < JOIN; call++) succeeded &= redirect(call, do_nothing);
    succeeded &= redirect(JOIN, pretend_to_join);
    pool_was_empty = succeeded;
    if (!succeeded) unspin_end_dropping_opencv();
    return succeeded;
}
