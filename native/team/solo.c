#include "team/solo.h"
#include "base/stats.h"
#include "team/sites.h"
#include "team/tree.h"

#include <sched.h>
#include <stdlib.h>

enum {
    SITE_SLOTS = 256,
    CALLS_BEFORE_LOOKUP = 64, // a lookup reads a symbol table, which takes milliseconds
    WATCH_NS = 1000 * 1000,
    TEAM_OVERHEAD_NS = 2 * 1000,           // of a region on spinning workers, with its cache misses
    CROWDED_TEAM_OVERHEAD_NS = 200 * 1000, // when each has to be woken and wait for a CPU
    SMALL_SHARE_NS = 25 * 1000,
    PAUSE_PER_NS_LOST = 16, // running solo may cost this fraction of the time between regions
    MOST_CREDIT_NS = 100 * 1000,
    SHORTEST_STREAK = 8,
    LONGEST_STREAK = 1 << 14,
};

enum verdict { UNKNOWN, KEEPS_ITS_THREADS, MOVABLE };

// History only ever tunes speed. One function serves tensors of every size, so the rescue is always armed.
struct site {
    void (*body)(void *);
    const struct client *client;
    uint64_t client_serial;
    enum verdict verdict;
    unsigned calls, small_streak, streak_needed;
    int64_t credit_ns;
};

struct site *solo_site(struct team *team, const struct client *client) {
    const struct plan *plan = &team->plan;
    const struct job *job = &team->root->job;
    if (job->size == 1 || !client || !(client->notes & CLIENT_USES_PYTORCH) || plan->first_work) return NULL;
    if (plan->may_cancel) return NULL;
    // The user asked for particular threads, stacks or waiting.
    if (plan->binding || plan->enclosing || team->stack_size || plan->front->spin_ns != SPIN_ADAPTIVELY) return NULL;

    if (!team->solo.sites) team->solo.sites = allocate(SITE_SLOTS * sizeof(struct site));
    struct site *site = &team->solo.sites[((uintptr_t)job->body * 0x9e3779b97f4a7c15u >> 32) % SITE_SLOTS];
    if (site->body != job->body || site->client_serial != client->serial)
        *site = (struct site){job->body, client, client->serial, .streak_needed = SHORTEST_STREAK};
    return site->verdict == KEEPS_ITS_THREADS ? NULL : site;
}

static int64_t team_overhead_ns(const struct team *team, uint64_t now_ns) {
    const struct wait_policy *policy = &team->plan.wait_policy;
    bool crowded = policy->outnumbers_cpus || policy->exceeds_quota || machine_is_crowded(now_ns);
    return crowded ? CROWDED_TEAM_OVERHEAD_NS : TEAM_OVERHEAD_NS;
}

void solo_note_share(struct team *team, struct site *site, uint64_t started_ns) {
    uint64_t now = team->solo.last_region_ns = monotonic_ns();
    bool is_small = (int64_t)(now - started_ns) < SMALL_SHARE_NS + team_overhead_ns(team, now);
    site->small_streak = is_small ? site->small_streak + 1 : 0;
    site->calls++;
}

bool solo_is_promising(struct team *team, struct site *site) {
    if (site->small_streak < site->streak_needed || site->calls < CALLS_BEFORE_LOOKUP) return false;
    if (site->verdict == UNKNOWN) {
        // A real-time caller could keep the watcher off the CPU.
        bool movable =
            sched_getscheduler(0) == SCHED_OTHER && site_kind(site->client, (const void *)site->body) == SITE_MOVABLE;
        site->verdict = movable ? MOVABLE : KEEPS_ITS_THREADS;
    }
    const struct history *history = history_of(team, team->plan.front);
    return site->verdict == MOVABLE && team->plan.first_fresh >= team->root->job.size && !history->modes_differ &&
           history->mode == team->plan.callers_fp_mode;
}

static bool start_unclaimed(struct team *team, uint64_t unclaimed) {
    if (!unclaimed || !atomic_compare_exchange_strong(&team->solo.unclaimed, &unclaimed, 0)) return false;
    struct job job = team->root->job;
    job.first_to_run = (uint32_t)unclaimed;
    count(COUNT_RESCUES);
    tree_start_children(team->root, &job);
    return true;
}

void solo_give_up(struct team *team) { start_unclaimed(team, team->solo.unclaimed); }

uint64_t solo_watch(struct team *team) {
    struct solo *solo = &team->solo;
    if (!solo->watched) return 0;
    uint64_t now = monotonic_ns();
    uint32_t serial = solo->latest_serial;
    if (serial != solo->watched_serial) {
        solo->watched_serial = serial;
        solo->watched_since_ns = now;
    }
    if (now - solo->watched_since_ns < WATCH_NS) return WATCH_NS;
    // The caller publishes a region and then reads `watched`; we do the reverse, so one of us sees the other.
    solo->watched = false;
    uint64_t unclaimed = solo->unclaimed;
    if (!unclaimed || (unclaimed >> 32 == serial && start_unclaimed(team, unclaimed))) return 0;
    solo->watched = true;
    return WATCH_NS / 8;
}

static void run_member(struct team *team, struct member *member, struct site *site) {
    member_enter(member);
    apply_settings(team->plan.front, &team->plan.settings);
    member->started_solo = true;
    member->job.body(member->job.data);
    if (get_fp_mode() != team->plan.callers_fp_mode) {
        site->verdict = KEEPS_ITS_THREADS;
        solo_give_up(team);
        if (member->id) set_fp_mode(team->plan.callers_fp_mode);
    }
}

static void settle_account(struct site *site, int64_t gain_ns, bool finished) {
    site->credit_ns = site->credit_ns + gain_ns < MOST_CREDIT_NS ? site->credit_ns + gain_ns : MOST_CREDIT_NS;
    if (finished && site->credit_ns >= 0) {
        if (site->streak_needed > SHORTEST_STREAK) site->streak_needed--;
        return;
    }
    site->credit_ns = site->small_streak = 0;
    if (site->streak_needed < LONGEST_STREAK) site->streak_needed *= 2;
}

bool solo_run(struct team *team, struct site *site) {
    struct solo *solo = &team->solo;
    struct member *root = team->root;
    if (!solo->stand_in) solo->stand_in = member_create(team, 1);
    uint64_t started = monotonic_ns(), pause = started - solo->last_region_ns;
    int64_t allowance = team_overhead_ns(team, started) + smaller(pause, WATCH_NS) / PAUSE_PER_NS_LOST;

    uint64_t unclaimed = root->job.phase << 32 | 1;
    atomic_store_explicit(&solo->latest_serial, (uint32_t)root->job.phase, memory_order_relaxed);
    solo->unclaimed = unclaimed;
    if (!solo->watched) {
        solo->watched = true;
        ring(&root->children[0]->bell);
    }
    run_member(team, root, site);

    // A team would have taken as long as member 0, so the other members' time is the price.
    uint64_t others_started = monotonic_ns();
    unsigned id = 1;
    for (; id < root->job.size; id++, unclaimed++) {
        bool is_power_of_two = !(id & (id - 1));
        int64_t spent = id > 1 && is_power_of_two ? (int64_t)(monotonic_ns() - others_started) : 0;
        // The next member is likely to take as long as the first.
        if (is_power_of_two && spent + (int64_t)(others_started - started) > allowance + MOST_CREDIT_NS)
            solo_give_up(team);
        uint64_t expected = unclaimed;
        if (!atomic_compare_exchange_strong(&solo->unclaimed, &expected, id + 1 < root->job.size ? unclaimed + 1 : 0))
            break;
        solo->stand_in->id = id;
        solo->stand_in->job = root->job;
        current_member = root->outer;
        run_member(team, solo->stand_in, site);
    }
    current_member = root;

    bool finished = id == root->job.size;
    if (finished) count(COUNT_REGIONS_RUN_BY_CALLER);
    solo->last_region_ns = monotonic_ns();
    settle_account(site, allowance - (int64_t)(solo->last_region_ns - others_started), finished);
    return finished;
}

void solo_release(struct solo *solo) {
    free(solo->sites);
    free(solo->stand_in);
}
