#include "fold/crowding.h"
#include "base/capacity.h"
#include "fold/hindrances.h"
#include "wait/contention.h"

#include <errno.h>
#include <unistd.h>

#define MILLISECONDS (uint64_t)1000000
// A look takes about 10 µs, so they are frequent only while things change.
#define LOOK_NS (2 * MILLISECONDS)
#define CROWDED_LOOK_NS (4 * MILLISECONDS)
#define CALM_LOOK_NS (12 * MILLISECONDS)
// In a sandbox or an emulator it takes ten or a hundred times that, and they are then spaced out.
#define TIME_PER_LOOKING 100
#define LONGEST_LOOK_NS (MILLISECONDS / 2)
#define SETTLING_NS (100 * MILLISECONDS)
#define SURVEY_NS (100 * MILLISECONDS)
#define BLIND_TRY_NS (1000 * MILLISECONDS) // the other threads may be of low priority, or share one CPU
// Crowding that comes back within TRIAL_NS doubles the wait for the next try. A quota shows only once in each period.
#define TRIAL_NS (12 * MILLISECONDS)
#define LONGEST_BACK_OFF_NS (256 * MILLISECONDS)
#define QUOTA_SLOWNESS 16
#define UNKNOWN UINT32_MAX

static void survey(struct crowding *crowding, uint64_t now_ns) {
    crowding->next_survey_ns = now_ns + SURVEY_NS;
    crowding->is_hindered = folding_is_hindered_now();
    struct capacity capacity = capacity_at(now_ns);
    crowding->mask_cpus = capacity.mask_cpus;
    if (!crowding->machine_cpus) crowding->machine_cpus = larger(sysconf(_SC_NPROCESSORS_ONLN), crowding->mask_cpus);
    unsigned cpus = usable_cpus(capacity);
    if (crowding->limit == crowding->cpus || crowding->limit > cpus) crowding->limit = cpus;
    crowding->cpus = cpus;
}

static bool has_quota(const struct crowding *crowding) { return crowding->cpus < crowding->mask_cpus; }

static unsigned other_runnable_threads(unsigned awake) {
    uint64_t all = read_number_in("/proc/loadavg", 3);
    return !all ? UNKNOWN : all > awake ? all - awake : 0;
}

// Since the last look, and at the present limit. This tells real competitors from those of low priority, on other CPUs,
// or soon gone.
static bool has_lost_time(const struct crowding *crowding) {
    uint64_t loss_ns = latest_loss_ns();
    return loss_ns != crowding->known_loss_ns && loss_ns >= larger(crowding->narrowed_ns, crowding->widened_ns);
}

static void narrow(struct crowding *crowding, uint64_t now_ns, unsigned limit) {
    uint64_t slowness = has_quota(crowding) ? QUOTA_SLOWNESS : 1;
    bool try_failed = now_ns - crowding->widened_ns < slowness * TRIAL_NS;
    crowding->back_off_ns = try_failed ? smaller(2 * crowding->back_off_ns, LONGEST_BACK_OFF_NS) : LOOK_NS;
    crowding->retry_ns = now_ns + slowness * crowding->back_off_ns;
    crowding->limit = larger(limit, 1);
    crowding->narrowed_ns = now_ns;
    crowding->is_widening = false;
}

static void widen(struct crowding *crowding, uint64_t now_ns, unsigned others, unsigned most) {
    if (crowding->limit >= most || now_ns < crowding->retry_ns) return;
    int64_t room = (int64_t)crowding->mask_cpus - others - crowding->limit;
    if (room > 0) {
        // Others see the room too, and take their half.
        crowding->limit = others ? crowding->limit + (room + 1) / 2 : most;
        crowding->retry_ns = now_ns;
    } else {
        // The count shows none, so only a try can tell. It is likely to fail where the count is of our CPUs alone.
        bool count_is_ours = others != UNKNOWN && crowding->mask_cpus == crowding->machine_cpus;
        if (count_is_ours && !crowding->is_widening && now_ns < crowding->retry_ns + BLIND_TRY_NS) return;
        crowding->limit *= 2;
        crowding->retry_ns = now_ns + TRIAL_NS;
    }
    crowding->limit = smaller(crowding->limit, most);
    crowding->is_widening = room <= 0;
    crowding->widened_ns = now_ns;
}

static void judge(struct crowding *crowding, uint64_t now_ns, unsigned awake) {
    unsigned others = other_runnable_threads(awake), used = smaller(crowding->most_threads, crowding->limit);
    // A rival that sleeps in its region takes nothing.
    unsigned rivals = smaller(crowding->most_rivals, others);
    unsigned fair_share = larger(crowding->cpus / (1 + rivals), crowding->cpus - smaller(others, crowding->cpus));
    bool lacks_room = (uint64_t)others + used > crowding->mask_cpus;
    // Threads that outnumber the CPUs wait for each other, which tells of nobody else.
    bool waits_tell = crowding->most_threads <= crowding->cpus ||
                      (lacks_room && others != UNKNOWN && crowding->mask_cpus == crowding->machine_cpus);
    if (used > 1 && used > fair_share) {
        narrow(crowding, now_ns, fair_share);
    } else if (used > 1 && waits_tell && (lacks_room || has_quota(crowding)) && has_lost_time(crowding)) {
        uint64_t runnable = (uint64_t)others + used;
        bool machine_is_full = others != UNKNOWN && runnable > crowding->machine_cpus;
        narrow(crowding, now_ns, machine_is_full ? (uint64_t)used * crowding->machine_cpus / runnable : used / 2);
    } else {
        widen(crowding, now_ns, others, fair_share);
    }
}

void crowding_meet_rivals(struct crowding *crowding, unsigned rivals) {
    if (rivals <= crowding->most_rivals) return;
    crowding->most_rivals = rivals;
    // They count at once, but not at every region.
    if (crowding->limit > crowding->cpus / (1 + rivals) && crowding->limit > 1)
        crowding->next_look_ns = crowding->looked_ns + LOOK_NS / 4;
}

bool crowding_is_due(const struct crowding *crowding, uint64_t now_ns) {
    return now_ns >= crowding->next_look_ns || (crowding->limit > 1 && latest_loss_ns() != crowding->known_loss_ns);
}

static uint64_t time_to_next_look(const struct crowding *crowding, uint64_t now_ns) {
    bool has_changed = now_ns < larger(crowding->widened_ns, crowding->narrowed_ns) + SETTLING_NS;
    if (has_changed) return LOOK_NS;
    return crowding->limit < crowding->cpus ? CROWDED_LOOK_NS : CALM_LOOK_NS;
}

void crowding_look(struct crowding *crowding, uint64_t now_ns, unsigned awake) {
    int saved_errno = errno;
    if (now_ns >= crowding->next_survey_ns) survey(crowding, now_ns);
    if (crowding->most_threads > 1) cpu_is_contended(now_ns); // a caller that is always last never waits
    if (crowding->most_threads > 1 || crowding->limit < crowding->cpus) judge(crowding, now_ns, awake);
    crowding->known_loss_ns = latest_loss_ns();
    crowding->most_threads = 1;
    crowding->most_rivals = 0;
    crowding->looked_ns = now_ns;
    // One that was interrupted counts for little.
    crowding->cost_ns = smaller(smaller(monotonic_ns() - now_ns, LONGEST_LOOK_NS), 2 * crowding->cost_ns + 1000);
    crowding->next_look_ns = now_ns + larger(time_to_next_look(crowding, now_ns), TIME_PER_LOOKING * crowding->cost_ns);
    errno = saved_errno;
}
