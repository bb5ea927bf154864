// What happens as the process starts, loads libraries and forks.
#include "gomp/adoption.h"
#include "gomp/binding.h"
#include "gomp/dispatch.h"
#include "gomp/imports.h"
#include "gomp/locks.h"
#include "kmp/imports.h"
#include "kmp/runtime.h"
#include "openblas/cure.h"
#include "pools/tbb.h"
#include "sizing/caps.h"
#include "sizing/defaults.h"
#include "sizing/r_workers.h"
#include "spin/copies.h"
#include "team/pool.h"
#include "team/region.h"

// A runtime that this thread loaded, and that may have bound it since.
static THREAD_LOCAL const struct target *just_loaded;

static void after_fork(void) {
    pool_after_fork();
    regions_after_fork();
    locks_after_fork();
    stats_after_fork();
}

bool on_first_survey(void) {
    drop_inherited_defaults();
    if (!unspin_is_disabled()) return true;
    set_obstacle(PASS_DISABLED);
    return false;
}

void on_provider_found(struct provider *provider) {
    if (!loader_providers()) {
        stats_attach();
        pthread_atfork(NULL, NULL, after_fork);
    }
    if (!loader_hears_of_loads()) set_obstacle(PASS_UNSEEN_LOADS);
    dispatch_add_target(provider);
    just_loaded = provider->data;
    provider->is_served = provider->is_gnu || kmp_serve(provider);
    if (!provider->is_served) note_cause("%s is LLVM's or Intel's runtime", image_file_name(&provider->image));
}

uint64_t on_client_found(const struct image *image, const struct provider *provider) {
    adopt_new_client(image, provider);
    uint64_t notes = check_imports(image, provider);
    return notes | kmp_adopt(image, provider);
}

void on_object_found(const struct image *image) {
    size_pools_of(image);
    watch_if_r(image);
    note_if_openblas(image);
    lift_caps_of(image, copy_at(image->dynamic));
    follow_if_tbb(image);
}

void on_load_notice(const void *starting) {
    cure_if_openblas(starting);
    size_if_tbb_client(starting);
    // `pinned` turns true at the runtime's own notice, so the one after that follows its constructor.
    static THREAD_LOCAL bool has_started;
    if (!just_loaded || !just_loaded->provider->pinned) return;
    if ((has_started = !has_started)) return;
    if (process_obstacle == NO_OBSTACLE) undo_binding_at_load(&just_loaded->host);
    just_loaded = NULL;
}
