#include "team/width.h"
#include "fold/hindrances.h"
#include "team/parking.h"
#include "team/region.h"

#include <stdio.h>

#define MICROSECONDS (uint64_t)1000
// Threads that some site needs are spinning anyway, and waking them again costs more than folding saves.
#define WANTED_NS (2000 * MICROSECONDS)
#define REFUSAL_NS (1000000 * MICROSECONDS)
// The watcher's waking is free on an idle CPU, and takes the caller's time on a crowded machine.
#define PATIENCE_NS (1000 * MICROSECONDS)
#define CROWDED_PATIENCE_NS (4000 * MICROSECONDS)
#define RANDOM_PATIENCE_NS (200 * MICROSECONDS)

static unsigned draw(struct member *member, unsigned choices) {
    if (!member->random) member->random = random_folding_seed * (member->id + 1);
    member->random = member->random * 6364136223846793005u + 1442695040888963407u;
    return (member->random >> 33) % choices;
}

void width_stir(struct member *member) {
    unsigned choice = draw(member, 16 * member->job.size);
    if (choice == 0) folding_rescue(member->team);
    if (choice == 1) come_home();
    if (choice == 2 && loan_is_away(&member->loan)) member->loan.is_wanted = true;
}

static unsigned random_width(struct member *root) { return draw(root, 2) ? 1 : 1 + draw(root, root->job.size); }

static void look_at_crowding(struct team *team, uint64_t now_ns) {
    struct folding *folding = &team->folding;
    crowding_look(&folding->crowding, now_ns, awake_members(team));
    if (PEEK(folding->was_refused)) {
        HINT(folding->was_refused, false);
        folding->refused_until_ns = now_ns + REFUSAL_NS;
    }
}

static unsigned most_wanted(struct folding *folding, unsigned wanted, uint64_t now_ns) {
    if (now_ns - folding->wanted_since_ns > WANTED_NS) {
        folding->wanted_before = now_ns - folding->wanted_since_ns > 2 * WANTED_NS ? 0 : folding->wanted;
        folding->wanted = 0;
        folding->wanted_since_ns = now_ns;
    }
    folding->wanted = larger(folding->wanted, wanted);
    return larger(folding->wanted, folding->wanted_before);
}

static unsigned choose(struct team *team, uint64_t now_ns, uint64_t pause_ns) {
    struct folding *folding = &team->folding;
    const struct site *site = folding->site;
    unsigned size = team->root->job.size;
    if (unlikely(crowding_is_due(&folding->crowding, now_ns))) look_at_crowding(team, now_ns);
    if (folding->crowding.is_hindered || !folding_is_allowed) return size;
    if (unlikely(random_folding_seed)) return random_width(team->root);
    if (!site->runs || now_ns < folding->refused_until_ns) return size;
    // In a sandbox, folding small work can cost more than sharing CPUs with a crowd does.
    bool gives_way = site->work_ns >= 2 * carrying_surcharge_ns();
    unsigned limit = smaller(gives_way ? folding->crowding.limit : folding->crowding.cpus, size);
    if (now_ns < site->unfolded_until_ns) {
        most_wanted(folding, limit, now_ns);
        return size;
    }
    // Whoever chose how workers wait wants them to take part.
    bool uses_all = team->plan.front->spin_ns != SPIN_ADAPTIVELY;
    unsigned wanted = uses_all ? limit : threads_that_pay(site->work_ns, pause_ns, size, limit);
    return fewest_threads_like(smaller(most_wanted(folding, wanted, now_ns), limit), size);
}

static uint64_t patience_ns(const struct folding *folding) {
    if (unlikely(random_folding_seed)) return RANDOM_PATIENCE_NS;
    bool is_crowded = folding->crowding.limit < folding->crowding.mask_cpus || folding->crowding.mask_cpus == 1;
    return is_crowded ? CROWDED_PATIENCE_NS << folding->site->patience : PATIENCE_NS;
}

static void begin_stretch(struct team *team, unsigned width, uint64_t now_ns, uint64_t phase) {
    struct folding *folding = &team->folding;
    folding->crowding.most_threads = larger(folding->crowding.most_threads, width);
    folding->lacks_cpus = width >= fewest_threads_like(folding->crowding.limit, team->root->job.size);
    if (PEEK(folding->patience_ns) != patience_ns(folding)) HINT(folding->patience_ns, patience_ns(folding));
    folding->stretch_ns = now_ns;
    folding->stretch_phase = phase;
    folding->stretch_tick_ns = 0;
}

static void note_stretch(struct team *team, uint64_t now_ns) {
    struct folding *folding = &team->folding;
    uint64_t phases = team->root->phase - folding->stretch_phase + 1, time_ns = now_ns - folding->stretch_ns;
    if (phases > 1) time_ns /= phases;
    if (team->root->width < team->root->job.size) time_ns -= smaller(time_ns, carrying_surcharge_ns());
    site_note_work(folding->site, time_ns * team->root->width);
}

// Bound members have threads of their own by the user's wish.
static bool may_fold(const struct team *team) {
    const struct plan *plan = &team->plan;
    return team->root->job.size < 1 << WIDTH_BITS && folding_is_allowed && !current_member && !plan->binding &&
           !plan->front->bound_cpus && !team->apart.holds_workers;
}

// A runtime has to meet each worker first on its own thread, which it may look at or change.
static bool has_new_workers(struct team *team) {
    unsigned *largest = &history_of(team, team->plan.front)->largest_size;
    if (likely(team->root->job.size <= *largest)) return false;
    *largest = team->root->job.size;
    return true;
}

void width_begin_region(struct team *team, const void *code, uint64_t now_ns) {
    struct folding *folding = &team->folding;
    struct member *root = team->root;
    if (!may_fold(team)) return;
    if (unlikely(!root->loan.thread_id)) {
        loan_begin(&root->loan);
        snprintf(folding->callers_state, sizeof folding->callers_state, "/proc/self/task/%d/stat",
                 root->loan.thread_id);
    }
    folding->site = site_of(&folding->sites, code, __builtin_frame_address(0));
    if (unlikely(team->rivals)) crowding_meet_rivals(&folding->crowding, team->rivals);
    unsigned width = choose(team, now_ns, now_ns - folding->last_region_ns);
    if (unlikely(has_new_workers(team))) {
        // The test mode has them parked first, or a program of one region would prove nothing.
        if (random_folding_seed && width < root->job.size)
            region_rehearse(team, root->job.size, 1, NULL, NULL);
        else
            width = root->job.size;
    }
    root->job.width = width;
    root->job.may_fold = true;
    folding->has_carried = false;
    folding->has_used_workers = width > 1;
    folding->folded_since = root->job.phase;
    begin_stretch(team, width, now_ns, root->job.phase);
    if (width < root->job.size) folding_watch(team, width);
}

void width_plan_phase(struct member *root) {
    struct team *team = root->team;
    struct folding *folding = &team->folding;
    bool is_rescued = PEEK(folding->status) >= RESCUING;
    if (likely(!is_rescued && !random_folding_seed)) {
        // The kernel's tick is cheap to read, and often enough.
        uint64_t tick_ns = coarse_ns(), first_ns = folding->stretch_tick_ns;
        folding->stretch_tick_ns = tick_ns;
        if (likely(tick_ns == first_ns || !first_ns)) return;
    }
    uint64_t now_ns = monotonic_ns();
    note_stretch(team, now_ns);
    unsigned width = is_rescued ? root->job.size : choose(team, now_ns, 0);
    begin_stretch(team, width, now_ns, root->phase + 1);
    if (width != root->width) HINT(folding->changes[(root->phase + 1) % 2], (root->phase + 1) << WIDTH_BITS | width);
}

static void end_folded_phases(struct team *team) {
    struct folding *folding = &team->folding;
    if (likely(!folding_end(team))) {
        site_note_folded(folding->site);
        return;
    }
    count(COUNT_RESCUES);
    bool gains_patience = folding->crowding.limit < team->root->job.size && !random_folding_seed;
    site_note_rescue(folding->site, monotonic_ns(), gains_patience ? team->root->phase - folding->folded_since : 0);
    folding->crowding.most_threads = team->root->job.size;
    folding->has_used_workers = true;
}

void width_begin_phase(struct member *root) {
    struct folding *folding = &root->team->folding;
    folding->has_used_workers |= root->width > 1;
    if (root->width < root->job.size)
        folding_watch(root->team, root->width);
    else if (PEEK(folding->status) != NOT_FOLDED)
        end_folded_phases(root->team);
    if (root->width == root->job.size) folding->folded_since = root->phase;
}

void width_note_work(struct team *team) {
    uint64_t now_ns = team->folding.last_region_ns = monotonic_ns();
    note_stretch(team, now_ns);
}

void width_end_region(struct team *team) {
    struct folding *folding = &team->folding;
    if (PEEK(folding->status) != NOT_FOLDED) end_folded_phases(team);
    if (folding->has_carried) count(COUNT_REGIONS_FOLDED);
    if (!folding->has_used_workers) count(COUNT_REGIONS_RUN_BY_CALLER);
}
