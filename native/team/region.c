#include "team/region.h"
#include "base/stats.h"
#include "team/tree.h"
#include "team/width.h"

#include <string.h>

// The members of all outermost regions that are running, plus ONE_CALLER for each. Written at each end of a region.
static _Alignas(CACHE_LINE) _Atomic uint64_t running_members;
static const struct team *_Atomic latest_team; // to begin one
#define ONE_CALLER ((uint64_t)1 << 32)

void regions_after_fork(void) {
    running_members = 0;
    for (struct member *member = current_member; member; member = member->outer) member->team->counted_members = 0;
}

static void note_workers(struct team *team, struct plan *plan, unsigned size) {
    struct history *history = history_of(team, plan->front);
    plan->callers_fp_mode = get_fp_mode();
    if (plan->first_fresh == 1) {
        history->mode = plan->callers_fp_mode;
        history->modes_differ = false;
    }
    if (!history->last_size) front_note_workers(plan->front);
    if (history->last_size != size) history->last_size = size;
    // A nested team is over once its region is.
    unsigned first_left_out = plan->enclosing ? 1 : size;
    if (atomic_load_explicit(&team->first_left_out, memory_order_relaxed) != first_left_out)
        atomic_store_explicit(&team->first_left_out, first_left_out, memory_order_relaxed);
}

// A bound caller's own mask says nothing of its team's, and a nested one's members have places to go to.
static struct capacity capacity_for(const struct team *team, const struct plan *plan, unsigned size) {
    if (likely(!plan->binding && !plan->front->bound_cpus)) return capacity_at(coarse_ns());
    unsigned cpus = plan->front->bound_cpus ? plan->front->bound_cpus : team->cpus;
    return capacity_on(plan->binding && plan->enclosing ? larger(cpus, size) : cpus, coarse_ns());
}

static void plan_waiting(struct team *team, struct plan *plan, unsigned size) {
    struct wait_policy *policy = &plan->wait_policy;
    policy->spin_ns = atomic_load_explicit(&plan->front->spin_ns, memory_order_relaxed);
    team->counted_members = size > 1 && !current_member ? size : 0;
    policy->threads = size;
    policy->capacity = size > 1 ? capacity_for(team, plan, size) : (struct capacity){1, 0};
    if (!team->counted_members) return;
    uint64_t others = atomic_fetch_add_explicit(&running_members, ONE_CALLER + size, memory_order_relaxed);
    // Callers that begin no regions may be asleep in theirs.
    bool was_overtaken = PEEK(latest_team) != team;
    if (was_overtaken) HINT(latest_team, team);
    team->rivals = was_overtaken ? others / ONE_CALLER : 0;
    team->shares_cpus = others && others % ONE_CALLER + size > policy->capacity.mask_cpus;
}

void region_open(struct team *team, struct plan *plan, void (*body)(void *), void *data, unsigned size,
                 const struct loop *loop) {
    struct member *root = team->root;
    root->job = (struct job){body, data, root->phase + 1, size, size, root->root_arrivals, plan->may_cancel, false};
    team->in_region = true;
    team->code = NULL;
    if (size > 1) note_workers(team, plan, size);
    plan_waiting(team, plan, size);
    if (loop) plan->first_work = work_create(root, loop, size);
    if (memcmp(&team->plan, plan, sizeof *plan)) memcpy(&team->plan, plan, sizeof *plan);
}

void region_close(struct team *team) {
    struct member *root = team->root;
    work_end_region(root);
    if (atomic_load_explicit(&team->singles, memory_order_relaxed)) team->singles = 0;
    if (team->counted_members)
        atomic_fetch_sub_explicit(&running_members, ONE_CALLER + team->counted_members, memory_order_relaxed);
    apply_settings(team->plan.front, &team->callers_settings);
    current_member = root->outer;
    team->in_region = false;
}

static void do_nothing(void *unused) { (void)unused; }

void region_rehearse(struct team *team, unsigned size, unsigned width, void (*body)(void *), void *data) {
    if (!body) body = do_nothing;
    struct member *root = team->root;
    struct job real = root->job;
    root->job = (struct job){body, data, real.phase, size, width, real.root_arrivals, false, false};
    tree_start_children(root, &root->job);
    member_enter(root);
    body(data);
    tree_join(root);
    current_member = root->outer;
    real.phase = root->phase + 1;
    real.root_arrivals = root->root_arrivals;
    root->job = real;
}

void region_start(struct team *team) {
    tree_start_children(team->root, &team->root->job);
    member_enter(team->root);
    if (!same_settings(&team->plan.settings, &team->callers_settings))
        apply_settings(team->plan.front, &team->plan.settings);
    count(COUNT_REGIONS);
}

void region_run(struct team *team, const void *code) {
    struct member *root = team->root;
    if (root->job.size == 1) {
        region_start(team);
        root->job.body(root->job.data);
        tree_join(root);
        return;
    }
    uint64_t started_ns = monotonic_ns();
    team->code = code;
    if (unlikely(team->apart.sites_found)) apart_plan(team, code);
    width_begin_region(team, code, started_ns);
    region_start(team);
    root->job.body(root->job.data);
    tree_join(root);
    if (root->job.may_fold) width_end_region(team);
    apart_note_region(team, code, started_ns);
}
