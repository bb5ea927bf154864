#include "team/region.h"
#include "base/stats.h"
#include "team/pool.h"
#include "team/tree.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

// The members of all outermost regions that are running. Callers write it once at each end of a region.
static _Alignas(CACHE_LINE) _Atomic unsigned running_members;

void regions_after_fork(void) {
    running_members = 0;
    for (struct member *member = current_member; member; member = member->outer) member->team->counted_members = 0;
}

struct member *member_of_host(const struct host *host) {
    struct member *member = current_member;
    while (member && member->team->plan.host != host) member = member->outer;
    return member;
}

// OMP_DYNAMIC: the usable CPUs less the 15-minute load average.
static unsigned dynamic_limit(const struct host *host, const struct settings *settings) {
    unsigned cpus = smaller(host->get_num_procs(), settings->threads);
    double averages[3];
    unsigned load = getloadavg(averages, 3) == 3 ? (unsigned)(averages[2] + 0.1) : 0;
    return load >= cpus ? 1 : cpus - load;
}

unsigned region_wanted_size(const struct region *region, const struct member *enclosing,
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

// OMP_THREAD_LIMIT bounds the threads of a whole nest of regions.
static unsigned reserve_threads(struct team *team, struct plan *plan, unsigned wanted) {
    unsigned limit = plan->host->get_thread_limit();
    if (likely(limit >= INT_MAX)) return wanted;
    if (!plan->enclosing) team->busy_threads = 1;
    plan->busy_threads = plan->enclosing ? plan->enclosing->team->plan.busy_threads : &team->busy_threads;
    unsigned busy = *plan->busy_threads, size;
    do size = smaller(wanted, limit - busy + 1);
    while (!atomic_compare_exchange_weak(plan->busy_threads, &busy, busy + size - 1));
    return size;
}

static void plan_binding(struct plan *plan, unsigned flags) {
    const struct host *host = plan->host;
    enum binding binding =
        plan->enclosing ? plan->enclosing->team->plan.inner_binding : (enum binding)host->get_proc_bind();
    if (likely(!binding)) return;
    if (flags & 7) binding = flags & 7;
    plan->inner_binding = value_at_level(&host->binding_by_level, plan->level, binding);
    int places = host->get_num_places();
    if (!places) return;
    plan->binding = binding;
    plan->callers_placement = plan->enclosing ? plan->enclosing->placement : (struct placement){0, 0, places};
}

// libgomp ends the threads that a team leaves out, and all those of a nested team. Their successors inherit the
// caller's floating-point mode, so ours take it on at the same moments.
static void plan_fp_modes(struct team *team, struct plan *plan, unsigned size) {
    struct stock_pool *stock = stock_pool_of(team, plan->host);
    plan->callers_fp_mode = get_fp_mode();
    plan->first_fresh = plan->enclosing || !stock->size ? 1 : stock->size;
    if (plan->first_fresh == 1) {
        stock->mode = plan->callers_fp_mode;
        stock->modes_differ = false;
    }
    if (stock->size != size) stock->size = size;
}

static struct team *set_up(const struct region *region) {
    const struct host *host = region->host;
    struct team *team = pool_free_team();
    team->callers_settings = read_settings(host);

    struct plan plan;
    memset(&plan, 0, sizeof plan); // padding too, for the comparison below
    plan.host = host;
    plan.enclosing = member_of_host(host);
    unsigned size = reserve_threads(team, &plan, region_wanted_size(region, plan.enclosing, &team->callers_settings));
    plan.level = 1 + (plan.enclosing ? plan.enclosing->team->plan.level : 0);
    plan.active_level = (size > 1) + (plan.enclosing ? plan.enclosing->team->plan.active_level : 0);
    plan.settings = team->callers_settings;
    plan.settings.threads = value_at_level(&host->threads_by_level, plan.level, plan.settings.threads);
    if (region->client) {
        plan.client_start = region->client->start;
        plan.client_length = region->client->end - region->client->start;
    }
    if (size > 1) {
        pool_grow(team, size, host);
        plan_fp_modes(team, &plan, size);
    }
    plan_binding(&plan, region->flags);
    team->caller_was_bound = plan.binding && plan.active_level == 1 && size > 1 && bind_caller(host);
    plan.wait_policy.spin_ns = host->spin_ns;
    plan.wait_policy.outnumbers_cpus = size > team->cpus && !(plan.binding && plan.enclosing);
    team->counted_members = size > 1 && !current_member ? size : 0;
    if (team->counted_members) {
        unsigned others = atomic_fetch_add_explicit(&running_members, size, memory_order_relaxed);
        plan.wait_policy.has_rivals = others && others + size > team->cpus;
    }
    plan.wait_policy.exceeds_quota = pool_quota() > 0 && size > pool_quota();
    if (region->loop) plan.first_work = work_create(team->root, region->loop, size);
    if (memcmp(&team->plan, &plan, sizeof plan)) memcpy(&team->plan, &plan, sizeof plan);

    struct member *root = team->root;
    root->job = (struct job){region->body, region->data, root->phase + 1, size, 0, root->root_arrivals};
    team->in_region = true;
    return team;
}

static void tear_down(struct team *team) {
    struct member *root = team->root;
    work_end_region(root);
    if (atomic_load_explicit(&team->singles, memory_order_relaxed)) team->singles = 0;
    if (team->plan.busy_threads) *team->plan.busy_threads -= root->job.size - 1;
    if (team->counted_members) atomic_fetch_sub_explicit(&running_members, team->counted_members, memory_order_relaxed);
    if (team->caller_was_bound) unbind_caller(team->plan.host);
    apply_settings(team->plan.host, &team->callers_settings);
    current_member = root->outer;
    team->in_region = false;
}

static void start(struct team *team) {
    tree_start_children(team->root, &team->root->job);
    member_enter(team->root);
    count(COUNT_REGIONS);
}

void region_begin(const struct region *region) { start(set_up(region)); }

void region_end(struct member *root) {
    tree_join(root);
    tear_down(root->team);
}

void region_run(const struct region *region) {
    struct team *team = set_up(region);
    struct site *site = region->loop ? NULL : solo_site(team, region->client);
    if (site && solo_is_promising(team, site)) {
        count(COUNT_REGIONS);
        if (!solo_run(team, site)) tree_join(team->root);
        tear_down(team);
        return;
    }
    start(team);
    uint64_t started_ns = site ? monotonic_ns() : 0;
    region->body(region->data);
    if (site) solo_note_share(team, site, started_ns);
    region_end(team->root);
}
