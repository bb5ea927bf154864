#include "openmp/giving_up.h"
#include "team/pool.h"

static int create_from_worker(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *),
                              void *argument) {
    if (!pool_give_worker(thread, start, argument)) return pthread_create(thread, attributes, start, argument);
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes) pthread_attr_getdetachstate(attributes, &state);
    return state == PTHREAD_CREATE_DETACHED ? pthread_detach(*thread) : 0;
}

static bool offer_workers(const struct image *runtime) {
    struct import import;
    for (size_t cursor = 0; image_next_import(runtime, &cursor, &import);)
        if (strcmp(import.name, "pthread_create") == 0 && !image_rewrite_slot(runtime, import.slot, create_from_worker))
            return false;
    return true;
}

bool give_up_runtime(struct front *front, const struct provider *provider, enum counter reason) {
    bool hands_over = front->obstacle == NO_OBSTACLE && front_has_used_workers(front);
    if (hands_over && (other_fronts_have_used_workers(front) || !offer_workers(&provider->image))) return false;
    // unspin.enable() lifts this one, so it must not hide another.
    if (front->obstacle == NO_OBSTACLE || front->obstacle == PASS_BYPASSING_IMPORT) front->obstacle = reason;
    if (hands_over) pool_promise_workers();
    return true;
}
