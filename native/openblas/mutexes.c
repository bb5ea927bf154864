#include "openblas/mutexes.h"

#include <pthread.h>

enum { PLACE_BITS = 10, PLACES = 1 << PLACE_BITS, MOST_PROBES = 16 };

static pthread_mutex_t *_Atomic known[PLACES];

static inline void note(pthread_mutex_t *mutex) {
    size_t home = (uintptr_t)mutex * UINT64_C(0x9e3779b97f4a7c15) >> (64 - PLACE_BITS);
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        pthread_mutex_t *_Atomic *place = &known[(home + probe) % PLACES];
        pthread_mutex_t *found = atomic_load_explicit(place, memory_order_relaxed);
        if (likely(found == mutex) || (!found && atomic_compare_exchange_strong(place, &found, mutex))) return;
    }
}

static int note_and_lock(pthread_mutex_t *mutex) {
    note(mutex);
    return pthread_mutex_lock(mutex);
}

static int note_and_unlock(pthread_mutex_t *mutex) {
    note(mutex);
    return pthread_mutex_unlock(mutex);
}

void watch_mutexes(const struct image *image, bool has_started) {
    // Another library may have lain here.
    for (size_t place = 0; place < PLACES; place++)
        if (image_holds(image, known[place])) known[place] = NULL;
    image_rewrite_import(image, "pthread_mutex_lock", note_and_lock);
    // Threads that wait for a mutex already will take it unseen.
    if (has_started) image_rewrite_import(image, "pthread_mutex_unlock", note_and_unlock);
}

void release_mutexes(const struct image *image) {
    for (size_t place = 0; place < PLACES; place++) {
        pthread_mutex_t *mutex = atomic_load_explicit(&known[place], memory_order_relaxed);
        // Writing to a free one would only copy its page.
        if (image_holds(image, mutex) && mutex->__data.__lock) *mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    }
}
