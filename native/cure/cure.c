#include "cure/cure.h"
#include "base/stats.h"
#include "cure/pauses.h"
#include "ggml/crews.h"
#include "openblas/buffers.h"
#include "openblas/calls.h"
#include "openblas/forks.h"
#include "openblas/turns.h"
#include "spin/copies.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

USE_FIRST_VERSION(dlclose);

const unsigned detoured_roles =
    RUNS_JOBS | USES_POOL | STOPS_POOL | TAKES_BUFFER | RETURNS_BUFFER | COMPUTES_GRAPH | CALLS_PROGRAM;

long on_entry(long a, long b, long c, long d, long e, long f, const struct detour *detour) {
    return (copies[detour->copy].description == &ggml ? on_ggml_entry : on_openblas_entry)(a, b, c, d, e, f, detour);
}

// Only OpenBLAS's detours are guards, which a user would miss.
static void word_refusals(char *text, size_t size, const struct description *description, const char *of_waits,
                          const char *of_detours) {
    if (description != &openblas) of_detours = "";
    snprintf(text, size, "%s%s%s", of_waits, *of_detours ? "\n" : "", of_detours);
}

static void redirect(struct copy *copy, bool has_started) {
    choose_policy(copy - copies);
    if (copy->description->forms_at_pauses & BARE_PAUSES) copy->take_turn = take_turn_at_any_pause;
    if (redirect_copy(copy, has_started) && copy->description == &openblas) {
        watch_forks(copy, has_started);
        guard_buffers(copy, has_started);
    }
    if (copy->description == &ggml && copy->has_detours && copy->wait_count) fold_pools_of(copy);
}

static void cure(struct copy *copy, bool has_started) {
    int saved_errno = errno;
    if (!is_kept_by_user(copy)) redirect(copy, has_started);
    stats_attach();
    char refusals[2 * REFUSAL_SIZE];
    word_refusals(refusals, sizeof refusals, copy->description, copy->refusal, copy->detour_refusal);
    note_openblas(copy->image.path[0] ? copy->image.path : program_invocation_name, copy->wait_count, refusals);
    errno = saved_errno;
}

void cure_if_described(const void *starting) {
    struct copy *copy = starting_copy(starting);
    if (copy) cure(copy, false);
}

int unspin_onnx_runtime_gives_way(void) {
#ifdef __x86_64__
    for (const struct copy *copy = copies; copy < copies + MOST_COPIES; copy++)
        if (copy->state == COPY_REDIRECTED && copy->description == &onnx_runtime) return true;
#endif
    return false;
}

const char *unspin_copy_path(size_t number) {
    if (number >= MOST_COPIES) return NULL;
    // The record's own path is the loader's, and goes when the library is unloaded.
    Dl_info object;
    return copies[number].state != COPY_GONE && dladdr(copies[number].image.dynamic, &object) ? object.dli_fname : "";
}

long unspin_cure_copy(const char *path, char *refusal, size_t size) {
    // The handle keeps it loaded, and getting one waits for a load that is under way.
    struct link_map *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    struct copy *copy = handle ? copy_at(handle->l_ld) : NULL;
    if (copy && copy->state == COPY_UNTOUCHED) cure(copy, true);
    if (size) *refusal = '\0';
    if (copy) word_refusals(refusal, size, copy->description, copy->refusal, copy->detour_refusal);
    long count = copy ? copy->wait_count : 0;
    if (!handle || dlclose(handle)) dlerror();
    return count;
}

long unspin_examine_copy(const char *path, char *refusal, size_t size) {
    struct waits waits;
    long count = find_waits(&waits, path, NULL) && may_add_code(&waits) ? waits.count : 0;
    char of_waits[REFUSAL_SIZE];
    strcpy(of_waits, waits.refusal);
    if (waits.entry_count) waits.refusal[0] = '\0';
    if (can_detour(&waits)) may_add_code(&waits);
    word_refusals(refusal, size, waits.description, of_waits, waits.refusal);
    release_waits(&waits);
    return count;
}
