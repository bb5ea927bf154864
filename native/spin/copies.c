#include "spin/copies.h"
#include "spin/pages.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#define SWITCH "UNSPIN_KEEP_OPENBLAS"

struct copy copies[MOST_COPIES];

static bool is_openblas(const struct image *image) {
    // Not "openblas" alone: other libraries' names hold it, and so do the wrappers that lead to the real one.
    const char *name = image->soname ? image->soname : image_file_name(image);
    return strncmp(name, "libopenblas", 11) == 0 || strncmp(name, "libscipy_openblas", 17) == 0 ||
           image_find(image, "exec_blas", NULL) || image_find(image, BLIS_BARRIER, NULL);
}

static void forget(struct copy *copy, enum copy_state state) {
    free_stubs(&copy->stubs);
    copy->wait_count = copy->refusal[0] = 0;
    copy->state = state;
}

static int holds(struct dl_phdr_info *info, size_t size, void *copy) {
    (void)size;
    return info->dlpi_addr == ((struct copy *)copy)->image.base;
}

void note_if_openblas(const struct image *image) {
    bool is_copy = is_openblas(image);
    struct copy *record = NULL, *same = NULL;
    for (struct copy *copy = copies + MOST_COPIES; copy-- > copies;) {
        const struct image *known = &copy->image;
        if (copy->state != COPY_GONE) {
            // Reported again, or loaded again in the same place. Only a load notice tells which.
            if (is_copy && known->start == image->start && known->end == image->end)
                same = copy;
            else if ((known->start < image->end && image->start < known->end) ||
                     (is_copy && !dl_iterate_phdr(holds, copy)))
                forget(copy, COPY_GONE);
        }
        if (copy->state == COPY_GONE) record = copy;
    }
    if (same) same->image = *image;
    if (same || !is_copy || !record) return;
    record->image = *image;
    record->state = COPY_UNTOUCHED;
}

struct copy *copy_at(const void *address) {
    for (struct copy *copy = copies; copy < copies + MOST_COPIES; copy++)
        if (copy->state != COPY_GONE && (uintptr_t)address - copy->image.start < copy->image.end - copy->image.start)
            return copy;
    return NULL;
}

struct copy *starting_copy(const void *starting) {
    struct copy *copy = copy_at(starting);
    if (copy) forget(copy, COPY_UNTOUCHED);
    return copy;
}

static bool change(struct copy *copy, bool has_started) {
    int saved_errno = errno;
    struct waits waits;
    struct stubs stubs = {0};
    bool is_touched = false;
    bool is_done = find_waits(&waits, copy->image.path[0] ? copy->image.path : "/proc/self/exe") &&
                   make_stubs(&stubs, &waits, copy->image.base, copy - copies) &&
                   redirect_loops(&waits, &copy->image, has_started, &is_touched);
    if (is_touched)
        copy->stubs = stubs;
    else
        free_stubs(&stubs);
    copy->wait_count = is_done ? waits.count : 0;
    strcpy(copy->refusal, waits.refusal);
    release_waits(&waits);
    copy->state = is_done ? COPY_REDIRECTED : COPY_UNTOUCHED;
    errno = saved_errno;
    return is_done;
}

// A child forked while the loops are held would keep them so for good.
static pthread_mutex_t changing = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&changing); }
static void unlock(void) { pthread_mutex_unlock(&changing); }
static void make_forks_wait(void) { pthread_atfork(lock, unlock, unlock); }

bool is_kept_by_user(struct copy *copy) {
    if (!is_switched_on(SWITCH)) return false;
    strcpy(copy->refusal, SWITCH " is set");
    return true;
}

bool redirect_waits(struct copy *copy, bool has_started) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!has_started) return change(copy, false);
    pthread_once(&once, make_forks_wait);
    lock();
    bool is_done = copy->state == COPY_REDIRECTED || change(copy, true);
    unlock();
    return is_done;
}
