// libgomp's rules for a region: whether it is ours, its size, its members' settings and places, and which workers count
// as new threads.
#include "gomp/affinity_format.h"
#include "gomp/binding.h"
#include "gomp/chunks.h"
#include "gomp/leagues.h"
#include "gomp/serve.h"
#include "openmp/thread_limit.h"
#include "team/pool.h"
#include "team/region.h"
#include "team/tree.h"

#include <stdlib.h>
#include <string.h>

struct region {
    void (*body)(void *);
    void *data;
    unsigned size;           // as requested, with 0 for the default
    unsigned flags;          // the proc_bind clause is in the low three bits
    const struct loop *loop; // of a combined construct
    unsigned section_count;  // of combined sections
    const struct host *host;
    const struct client *client; // the object that holds `body`, if any
};

static struct region region_of(void (*body)(void *), void *data, unsigned size, unsigned flags, unsigned sections) {
    return (struct region){body, data, size, flags, .section_count = sections};
}

static const struct front *front_of(const struct region *region) { return &region->host->front; }

// OMP_DYNAMIC: the usable CPUs less the 15-minute load average.
static unsigned dynamic_limit(const struct host *host, const struct settings *settings) {
    unsigned cpus = smaller(host->get_num_procs(), settings->threads);
    double averages[3];
    unsigned load = getloadavg(averages, 3) == 3 ? (unsigned)(averages[2] + 0.1) : 0;
    return load >= cpus ? 1 : cpus - load;
}

// The size that libgomp would choose, leaving OMP_THREAD_LIMIT aside.
static unsigned team_size(const struct region *region, const struct member *enclosing,
                          const struct settings *settings) {
    const struct host *host = region->host;
    int active_level = enclosing ? (int)enclosing->team->plan.active_level : 0;
    int max_active_levels = host->nesting_is_flag ? host->get_max_active_levels() : settings->nesting;
    if (region->size == 1 || active_level >= max_active_levels || (active_level && !settings->nesting)) return 1;
    unsigned size = region->size ? region->size : (unsigned)settings->threads;
    if (!settings->dynamic) return size;
    size = smaller(size, dynamic_limit(host, settings));
    return region->section_count ? smaller(size, region->section_count) : size;
}

static enum counter obstacle_for(const struct target *target, const struct client *client) {
    const struct host *host = &target->host;
    enum counter obstacle = atomic_load_explicit(&host->front.obstacle, memory_order_acquire);
    if (unlikely(obstacle != NO_OBSTACLE)) return obstacle;
    if (unlikely(client && client->notes & CLIENT_KEEPS_ITS_RUNTIME)) return PASS_UNSUPPORTED_SYMBOL;
    if (unlikely(!host->places.count && host->get_proc_bind())) return PASS_UNSUPPORTED_SETTING;
    return unlikely(host->get_level()) ? PASS_INSIDE_PASSED_REGION : NO_OBSTACLE;
}

// Whether the object at this address can start regions in a forked child. LLVM's runtime rebuilds its own pool there.
EXPORT bool unspin_survives_fork(const void *code);
bool unspin_survives_fork(const void *code) {
    const struct client *client = loader_client_at(code);
    const struct provider *provider = client ? client->provider : NULL;
    return provider && (!provider->is_gnu || obstacle_for(provider->data, client) == NO_OBSTACLE);
}

// Completes the region's description. Returns null if we run it, or else the function of the runtime that has to.
static void *route(struct region *region, const struct symbol *symbol, const void *return_address) {
    // The region's code tells which runtime it means. The return address may belong to another object.
    const struct client *client = loader_learn_client_at((void *)region->body);
    struct target *target =
        client && client->provider ? client->provider->data : target_of_caller(symbol, return_address);
    target = certain_target(target, symbol);
    // Another front takes it from here.
    if (unlikely(target->front != &target->host.front)) return function_of(target, symbol);
    region->host = &target->host;
    region->client = client;
    enum counter obstacle = obstacle_for(target, client);
    if (likely(obstacle == NO_OBSTACLE)) return NULL;

    count(obstacle);
    // The obstacle came up during one of our regions. libgomp would take this nested one for the outermost.
    const struct member *enclosing = member_of_front(&region->host->front);
    if (enclosing) {
        struct settings settings;
        host_read_settings(region->host, &settings);
        region->size = team_size(region, enclosing, &settings);
    }
    return function_of(target, symbol);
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

static struct team *open_region(const struct region *region) {
    const struct host *host = region->host;
    struct team *team = pool_free_team();
    host_read_settings(host, &team->callers_settings);

    struct plan plan;
    memset(&plan, 0, sizeof plan);
    plan.front = &host->front;
    plan.enclosing = member_of_front(plan.front);
    unsigned size = team_size(region, plan.enclosing, &team->callers_settings);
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

static void run_to_end(const struct region *region, const void *code) {
    struct team *team = open_region(region);
    region_run(team, code);
    close_region(team);
}

__attribute__((noinline)) static void run_with_callers_defaults(struct region region) {
    const void *code = (const void *)region.body;
    struct inheritance inheritance;
    inheritance_begin(&inheritance, &region.host->defaults, &region.body, &region.data);
    run_to_end(&region, code);
    inheritance_end(&inheritance);
}

static void run_with_defaults_if_needed(void *argument) {
    const struct region *region = argument;
    if (defaults_are_handed_on())
        run_with_callers_defaults(*region);
    else
        run_to_end(region, (const void *)region->body);
}

static void run_region(struct region *region) {
    if (unlikely(leagues_may_be_unseen) && !member_of_front(&region->host->front))
        run_in_present_league((const struct target *)region->host, run_with_defaults_if_needed, region);
    else
        run_with_defaults_if_needed(region);
}

static void begin_region(struct region *region) { region_start(open_region(region)); }

static void end_region(struct member *root) {
    tree_join(root);
    close_region(root->team);
}

#define SERVE_REGION REGION_ENTRY
#define ROUTE(name, region) ((__typeof__(&entry_##name))route(region, &symbol_##name, __builtin_return_address(0)))

#include "gcc/entries/regions.h"
