#include "openblas/cure.h"
#include "base/stats.h"
#include "openblas/turns.h"
#include "spin/copies.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

USE_FIRST_VERSION(dlclose);

static void cure(struct copy *copy, bool has_started) {
    int saved_errno = errno;
    if (!is_kept_by_user(copy)) {
        choose_policy(copy - copies);
        redirect_waits(copy, has_started);
    }
    stats_attach();
    note_openblas(copy->image.path[0] ? copy->image.path : "the program", copy->wait_count, copy->refusal);
    errno = saved_errno;
}

void cure_if_openblas(const void *starting) {
    struct copy *copy = starting_copy(starting);
    if (copy) cure(copy, false);
}

const char *unspin_openblas_path(size_t number) {
    if (number >= MOST_COPIES) return NULL;
    // The record's own path is the loader's, and goes when the library is unloaded.
    Dl_info object;
    return copies[number].state != COPY_GONE && dladdr(copies[number].image.dynamic, &object) ? object.dli_fname : "";
}

long unspin_cure_openblas(const char *path, char *refusal, size_t size) {
    // The handle keeps it loaded, and getting one waits for a load that is under way.
    struct link_map *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    struct copy *copy = handle ? copy_at(handle->l_ld) : NULL;
    if (copy && copy->state == COPY_UNTOUCHED) cure(copy, true);
    snprintf(refusal, size, "%s", copy ? copy->refusal : "");
    long count = copy ? copy->wait_count : 0;
    if (!handle || dlclose(handle)) dlerror();
    return count;
}

long unspin_examine_openblas(const char *path, char *refusal, size_t size) {
    struct waits waits;
    long count = find_waits(&waits, path) && may_add_code(&waits) ? waits.count : 0;
    snprintf(refusal, size, "%s", waits.refusal);
    release_waits(&waits);
    return count;
}
