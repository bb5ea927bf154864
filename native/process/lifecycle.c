// What happens as the process starts, loads libraries and forks.
#include "cure/cure.h"
#include "fold/hindrances.h"
#include "fold/libc_calls.h"
#include "ggml/default_count.h"
#include "gomp/binding.h"
#include "gomp/imports.h"
#include "gomp/locks.h"
#include "handover/handover.h"
#include "handover/libc.h"
#include "kmp/imports.h"
#include "kmp/lookups.h"
#include "kmp/runtime.h"
#include "libraries/libraries.h"
#include "onednn/barrier.h"
#include "openblas/timeout.h"
#include "openmp/strays.h"
#include "openmp/wait_settings.h"
#include "pools/duckdb.h"
#include "pools/tbb.h"
#include "sizing/caps.h"
#include "sizing/defaults.h"
#include "sizing/r_workers.h"
#include "team/pool.h"
#include "team/region.h"

// A runtime that this thread loaded, and that may have bound it since.
static THREAD_LOCAL const struct target *just_loaded;

static void after_fork(void) {
    pool_after_fork();
    fronts_after_fork();
    regions_after_fork();
    locks_after_fork();
}

bool on_first_survey(void) {
    thread_locals_start(we_were_preloaded());
    begin_hand_over();
    return !unspin_is_disabled();
}

void on_provider_found(struct provider *provider) {
    if (!loader_providers()) {
        stats_attach();
        pthread_atfork(NULL, NULL, after_fork);
        before_starting_a_program = come_home;
        watch_libc_calls();
    }
    dispatch_add_target(provider);
    gomp_serve(provider);
    just_loaded = provider->data;
    provider->is_served = provider->is_gnu || kmp_serve(provider);
    if (kmp_serving(provider)) dispatch_delegate(provider, &kmp_serving(provider)->front, kmp_stand_in);
    if (!provider->is_served) note_cause("%s is LLVM's or Intel's runtime", image_file_name(&provider->image));
}

uint64_t on_client_found(const struct image *image, struct client *client) {
    client->strays = find_strays(image, client->provider);
    uint64_t notes = gomp_adopt(image, client->provider);
    kmp_adopt(image, client);
    watch_wait_settings_of(image);
    watch_for_onednns_barrier(image);
    return notes;
}

void on_object_found(const struct image *image) {
    hand_over_through(image);
    // ctypes keeps the functions that it finds.
    if (image_find(image, "Py_IsInitialized", NULL)) watch_libc_lookups();
    note_hindrances_in(image);
    kmp_answer_lookups_of(image);
    size_pools_of(image);
    size_if_llama(image);
    watch_if_r(image);
    note_if_described(image);
    lift_caps_of(image, is_in_openblas(image->dynamic));
    follow_if_tbb(image);
    size_if_duckdb(image);
}

void on_load_notice(const void *starting) {
    withdraw_counts_before_main(starting);
    lend_timeout_to(starting);
    cure_if_described(starting);
    size_if_tbb_client(starting);
    // `pinned` turns true at the runtime's own notice, so the one after that follows its constructor.
    static THREAD_LOCAL bool has_started;
    if (!just_loaded || !just_loaded->provider->pinned) return;
    if ((has_started = !has_started)) return;
    if (just_loaded->host.front.obstacle == NO_OBSTACLE) undo_binding_at_load(&just_loaded->host);
    just_loaded = NULL;
}
