#include "gomp/host.h"
#include "gomp/binding.h"
#include "gomp/variables.h"

static bool find_functions(struct host *host, const struct image *image) {
    bool complete = true;
#define FIND(field, name) (*(void **)&host->field = image_find(image, "omp_" name, NULL))
#define NEED(field) complete &= FIND(field, #field) != NULL
    NEED(get_max_threads), NEED(set_num_threads), NEED(get_dynamic), NEED(set_dynamic);
    NEED(get_schedule), NEED(set_schedule), NEED(get_max_active_levels);
    NEED(get_level), NEED(get_thread_limit), NEED(get_num_procs), NEED(get_proc_bind);
    places_find(&host->places, image);
    FIND(get_max_task_priority, "get_max_task_priority");
    FIND(get_affinity_format, "get_affinity_format");
    FIND(capture_affinity, "capture_affinity");
    FIND(get_cancellation, "get_cancellation");
    defaults_find(&host->defaults, image);
    // This function came with the release that folded the flag into the limit.
    host->nesting_is_flag = !image_find(image, "omp_get_supported_active_levels", NULL);
    if (host->nesting_is_flag) return complete && FIND(get_nesting, "get_nested") && FIND(set_nesting, "set_nested");
    return complete && FIND(get_nesting, "get_max_active_levels") && FIND(set_nesting, "set_max_active_levels");
}

static void read_hosts_settings(const struct front *front, struct settings *settings) {
    host_read_settings(host_of(front), settings);
}

static void apply_hosts_settings(const struct front *front, const struct settings *wanted) {
    const struct host *host = host_of(front);
    struct settings present;
    host_read_settings(host, &present);
    if (present.threads != wanted->threads) host->set_num_threads(wanted->threads);
    if (present.dynamic != wanted->dynamic) host->set_dynamic(wanted->dynamic);
    if (present.nesting != wanted->nesting) host->set_nesting(wanted->nesting);
    if (present.schedule != wanted->schedule || present.chunk != wanted->chunk)
        host->set_schedule(wanted->schedule, wanted->chunk);
}

void host_init(struct host *host, const struct provider *provider) {
    host->front = (struct front){.number = front_number(),
                                 .ends_left_out_threads = true,
                                 .read_settings = read_hosts_settings,
                                 .apply_settings = apply_hosts_settings,
                                 .place_member = place_member,
                                 .bind_to_place = bind_to_place};
    bool complete = find_functions(host, &provider->image);
    host->understood = provider->is_gnu && complete && read_variables(host);
    get_affinity(&host->front.unbound_cpus);
}
