#include "gomp/regions.h"
#include "gomp/affinity_format.h"
#include "gomp/binding.h"
#include "gomp/leagues.h"
#include "openmp/thread_limit.h"
#include "team/pool.h"
#include "team/tree.h"

#include <stdlib.h>
#include <string.h>

// OMP_DYNAMIC: the usable CPUs less the 15-minute load average.
static unsigned dynamic_limit(const struct host *host, const struct settings *settings) {
    unsigned cpus = smaller(host->get_num_procs(), settings->threads);
    double averages[3];
    unsigned load = getloadavg(averages, 3) == 3 ? (unsigned)(averages[2] + 0.1) : 0;
    return load >= cpus ? 1 : cpus - load;
}

unsigned gomp_region_size(const struct gomp_region *region, const struct member *enclosing,
                          const struct settings *settings) {
    const struct host *host = region->host;
    int active_level = enclosing ? (int)enclosing->team->plan.active_level : 0;
    int max_active_levels = host->nesting_is_flag ? host->get_max_active_levels() : settings->nesting;
    if (region->requested_size == 1 || active_level >= max_active_levels || (active_level && !settings->nesting))
        return 1;
    unsigned size = region->requested_size ? region->requested_size : (unsigned)settings->threads;
    if (!settings->dynamic) return size;
    size = smaller(size, dynamic_limit(host, settings));
    return region->section_count ? smaller(size, region->section_count) : size;
}

static unsigned thread_limit(const struct plan *plan) {
    const struct league *league = unlikely(plan->enclosing) ? league_of(plan->enclosing) : NULL;
    return league ? league->thread_limit : host_of(plan->front)->get_thread_limit();
}

static void plan_binding(struct plan *plan, unsigned flags) {
    const struct host *host = host_of(plan->front);
    enum binding binding =
        plan->enclosing ? plan->enclosing->team->plan.inner_binding : (enum binding)host->get_proc_bind();
    if (likely(!binding)) return;
    if (flags & 7) binding = flags & 7;
    plan->inner_binding = value_at_level(&host->binding_by_level, plan->level, binding);
    int places = host->places.count();
    if (!places) return;
    plan->binding = binding;
    plan->callers_placement = plan->enclosing ? plan->enclosing->placement : (struct placement){0, 0, places};
}

// libgomp ends the threads that a team leaves out, and all those of a nested team. Their successors inherit the
// caller's floating-point mode, so ours take it on at the same moments.
static unsigned first_new_thread(struct team *team, const struct plan *plan) {
    unsigned last_size = history_of(team, plan->front)->last_size;
    return plan->enclosing || !last_size ? 1 : last_size;
}

static struct team *open_region(const struct gomp_region *region) {
    const struct host *host = region->host;
    struct team *team = pool_free_team();
    host_read_settings(host, &team->callers_settings);

    struct plan plan;
    memset(&plan, 0, sizeof plan);
    plan.front = &host->front;
    plan.enclosing = member_of_front(plan.front);
    unsigned size = gomp_region_size(region, plan.enclosing, &team->callers_settings);
    size = reserve_threads(team, &plan, size, thread_limit(&plan));
    plan.level = 1 + (plan.enclosing ? plan.enclosing->team->plan.level : 0);
    plan.active_level = (size > 1) + (plan.enclosing ? plan.enclosing->team->plan.active_level : 0);
    plan.settings = team->callers_settings;
    plan.settings.threads = value_at_level(&host->threads_by_level, plan.level, plan.settings.threads);
    if (region->client) {
        plan.client_start = region->client->start;
        plan.client_length = region->client->end - region->client->start;
    }
    plan.may_cancel = host->get_cancellation && host->get_cancellation();
    if (size > 1) {
        pool_grow(team, size, plan.front);
        plan.first_fresh = first_new_thread(team, &plan);
    }
    plan_binding(&plan, region->flags);
    team->caller_was_bound = plan.binding && plan.active_level == 1 && size > 1 && bind_caller(host);
    region_open(team, &plan, region->body, region->data, size, region->loop);
    if (unlikely(host->displays_affinity) && size > 1) display_affinity_if_changed(team);
    return team;
}

static void close_region(struct team *team) {
    release_threads(team);
    if (team->caller_was_bound) unbind_caller(host_of(team->plan.front));
    region_close(team);
    if (unlikely(team->plan.enclosing) && team->root->job.size > 1) pool_hold(team, 1, team->plan.front);
}

static void run_region(const struct gomp_region *region, const void *code) {
    struct team *team = open_region(region);
    region_run(team, code);
    close_region(team);
}

__attribute__((noinline)) static void run_with_callers_defaults(struct gomp_region region) {
    const void *code = (const void *)region.body;
    struct inheritance inheritance;
    inheritance_begin(&inheritance, &region.host->defaults, &region.body, &region.data);
    run_region(&region, code);
    inheritance_end(&inheritance);
}

static void run_with_defaults_if_needed(void *argument) {
    const struct gomp_region *region = argument;
    if (defaults_are_handed_on())
        run_with_callers_defaults(*region);
    else
        run_region(region, (const void *)region->body);
}

void gomp_region_run(const struct gomp_region *region) {
    if (unlikely(leagues_may_be_unseen) && !member_of_front(&region->host->front))
        run_in_present_league((const struct target *)region->host, run_with_defaults_if_needed, (void *)region);
    else
        run_with_defaults_if_needed((void *)region);
}

void gomp_region_begin(const struct gomp_region *region) { region_start(open_region(region)); }

void gomp_region_end(struct member *root) {
    tree_join(root);
    close_region(root->team);
}
