/* Events of detached tasks that a thread outside the team fulfils. */
#include "../check.h"

struct promise {
    omp_event_handle_t event;
    int kept;
};

static void *keep_later(void *argument) {
    struct promise *promise = argument;
    usleep(3000);
    raise_flag(&promise->kept);
    omp_fulfill_event(promise->event);
    return NULL;
}

static void fulfilled_by_a_stranger(bool deferred) {
    struct promise promise = {0};
    pthread_t stranger;
    omp_event_handle_t event;
#pragma omp taskgroup
#pragma omp task detach(event) shared(promise, stranger) if (deferred)
    {
        promise.event = event;
        stranger = start_thread(keep_later, &promise);
    }
    CHECK(is_raised(&promise.kept));
    pthread_join(stranger, NULL);
}

int main(void) {
    struct promise promise = {0};
    pthread_t stranger;
#pragma omp parallel
#pragma omp single nowait
    {
        for (int deferred = 0; deferred < 2; deferred++) fulfilled_by_a_stranger(deferred);
    }
    /* The end of a region waits too. */
#pragma omp parallel num_threads(3)
#pragma omp masked filter(1)
    {
        omp_event_handle_t event;
#pragma omp task detach(event)
        {
            promise.event = event;
            stranger = start_thread(keep_later, &promise);
        }
    }
    CHECK(is_raised(&promise.kept));
    pthread_join(stranger, NULL);
    puts("done");
}
