#include "kmp/runtime.h"
#include "kmp/binding.h"
#include "kmp/lookups.h"
#include "kmp/settings.h"
#include "loader/scope.h"

#include <stdlib.h>

#define RESUME 0 // as a kind of pause; a region of its own would do that

struct kmp_runtime kmp_runtimes[MAX_KMP_RUNTIMES];

struct kmp_runtime *kmp_serving(const struct provider *provider) {
    for (struct kmp_runtime *kmp = kmp_runtimes; kmp < kmp_runtimes + MAX_KMP_RUNTIMES; kmp++)
        if (kmp->provider == provider) return kmp;
    return NULL;
}

static void do_nothing(void *unused) { (void)unused; }

// At exit a runtime frees what other members may still be using, unless it has a region of its own under way.
static void keep_runtimes_busy(void) {
    for (struct kmp_runtime *kmp = kmp_runtimes; kmp < kmp_runtimes + MAX_KMP_RUNTIMES; kmp++) {
        if (!kmp_member(kmp) || atomic_exchange(&kmp->is_kept_busy, true)) continue;
        void (*start)(void (*)(void *), void *, unsigned) = entry_named("GOMP_parallel_start")->theirs[kmp->index];
        if (start) start(do_nothing, NULL, 2);
    }
}

static THREAD_LOCAL struct kmp_runtime *starting;

static void finish_starting(void) {
    atexit(keep_runtimes_busy);
    kmp_read_settings(starting);
}

void kmp_start(struct kmp_runtime *kmp) {
    // Outside the once, since starting takes the loader's lock.
    kmp->get_max_threads();
    int (*pause)(int kind) = entry_named("omp_pause_resource_all")->theirs[kmp->index];
    if (atomic_exchange(&kmp->is_paused, false) && pause) pause(RESUME);
    starting = kmp;
    pthread_once(&kmp->start, finish_starting);
    kmp->has_started = true;
}

static void read_settings(const struct front *front, struct settings *settings) {
    const struct kmp_runtime *kmp = kmp_of_front(front);
    *settings = (struct settings){
        .threads = kmp->get_max_threads(), .dynamic = kmp->get_dynamic(), .nesting = kmp->get_max_active_levels()};
    kmp->get_schedule(&settings->schedule, &settings->chunk);
}

static void write_settings(const struct front *front, const struct settings *wanted) {
    const struct kmp_runtime *kmp = kmp_of_front(front);
    struct settings present;
    read_settings(front, &present);
    if (present.threads != wanted->threads) kmp->set_num_threads(wanted->threads);
    if (present.dynamic != wanted->dynamic) kmp->set_dynamic(wanted->dynamic);
    if (present.nesting != wanted->nesting) kmp->set_max_active_levels(wanted->nesting);
    if (present.schedule != wanted->schedule || present.chunk != wanted->chunk)
        kmp->set_schedule(wanted->schedule, wanted->chunk);
}

static bool find_functions(struct kmp_runtime *kmp, const struct image *image) {
#define FIND(field, name) (*(void **)&kmp->field = image_find(image, name, NULL))
#define FIND_OMP(field) FIND(field, "omp_" #field)
    for (struct entry *entry = first_entry; entry < entries_end; entry++)
        entry->theirs[kmp->index] = image_find(image, entry->name, NULL);
    defaults_find(&kmp->defaults, image);
    return FIND_OMP(get_max_threads) && FIND_OMP(set_num_threads) && FIND_OMP(get_dynamic) && FIND_OMP(set_dynamic) &&
           FIND_OMP(get_max_active_levels) && FIND_OMP(set_max_active_levels) && FIND_OMP(get_schedule) &&
           FIND_OMP(set_schedule) && FIND_OMP(get_level) && FIND_OMP(get_proc_bind) && FIND_OMP(get_place_num) &&
           FIND_OMP(get_num_procs) && FIND_OMP(get_thread_limit) && FIND_OMP(get_cancellation) &&
           FIND(thread_number, "__kmpc_global_thread_num") && FIND(enter_critical, "__kmpc_critical") &&
           FIND(leave_critical, "__kmpc_end_critical") && FIND(get_blocktime, "kmp_get_blocktime") &&
           FIND(get_library, "kmp_get_library") && FIND(get_stacksize, "kmp_get_stacksize_s") &&
           places_find(&kmp->places, image);
}

struct precedence {
    uintptr_t runtime_start;
    bool is_intercepted;
};

static bool find_interceptor(const struct image *image, void *argument) {
    struct precedence *precedence = argument;
    if (image->start == precedence->runtime_start) return true;
    return precedence->is_intercepted = !is_in_unspin(image->dynamic) && !provider_at(image->dynamic) &&
                                        image_find(image, "__kmpc_fork_call", "VERSION");
}

bool kmp_serve(const struct provider *provider) {
    // Code that was loaded before us may be running, and another preload that intercepts regions has the first say.
    struct precedence precedence = {provider->image.start, false};
    loader_each_image(find_interceptor, &precedence);
    if (precedence.is_intercepted || came_before_us(&provider->image)) return false;
    struct kmp_runtime *kmp = kmp_serving(NULL);
    if (!kmp || !loader_hears_of_loads() || unspin_is_disabled()) return false;
    kmp->index = kmp - kmp_runtimes;
    if (!find_functions(kmp, &provider->image)) return false;
    kmp->front = (struct front){.number = front_number(),
                                .spin_ns = SPIN_ADAPTIVELY,
                                .read_settings = read_settings,
                                .apply_settings = write_settings,
                                .place_member = kmp_place_member,
                                .bind_to_place = kmp_bind_to_place};
    kmp->users_spin_ns = SPIN_ADAPTIVELY;
    get_affinity(&kmp->front.unbound_cpus);
    kmp->provider = provider;
    kmp_check_variables(kmp);
    if (!kmp_redirect_lookups(kmp)) {
        note_cause("the symbols of %s cannot be redirected", image_title(&provider->image));
        kmp->front.obstacle = PASS_BYPASSING_IMPORT;
    }
    return true;
}
