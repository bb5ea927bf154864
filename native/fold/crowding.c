#include "fold/crowding.h"
#include "base/cgroup.h"
#include "fold/hindrances.h"
#include "wait/waiting.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MILLISECONDS (uint64_t)1000000
// A look takes about 10 µs, so they are frequent only while things change.
#define LOOK_NS (2 * MILLISECONDS)
#define CROWDED_LOOK_NS (4 * MILLISECONDS)
#define CALM_LOOK_NS (12 * MILLISECONDS)
#define SETTLING_NS (100 * MILLISECONDS)
#define SURVEY_NS (100 * MILLISECONDS)
#define QUOTA_LIFE_NS (1000 * MILLISECONDS)
#define BLIND_TRY_NS (1000 * MILLISECONDS) // the other threads may be of low priority, or share one CPU
// Crowding that comes back within TRIAL_NS doubles the wait for the next try. A quota shows only once in each period.
#define TRIAL_NS (12 * MILLISECONDS)
#define LONGEST_BACK_OFF_NS (256 * MILLISECONDS)
#define MOST_LOST_NS MILLISECONDS
#define QUOTA_SLOWNESS 16
#define SAMPLES_OF_A_WORKER 8
#define UNKNOWN UINT32_MAX

// The quota in whole CPUs, or 0. Reading it takes several files, so all callers share the answer.
static unsigned quota_cpus(uint64_t now_ns) {
    static _Atomic uint64_t next_reading_ns;
    static _Atomic unsigned cpus;
    if (now_ns < PEEK(next_reading_ns)) return PEEK(cpus);
    double quota = cgroup_cpu_quota("");
    HINT(cpus, quota > 0 ? (unsigned)(quota + 0.999) : 0);
    HINT(next_reading_ns, now_ns + QUOTA_LIFE_NS);
    return PEEK(cpus);
}

static void survey(struct crowding *crowding, uint64_t now_ns) {
    crowding->next_survey_ns = now_ns + SURVEY_NS;
    crowding->is_hindered = folding_is_hindered_now();
    cpu_mask allowed;
    crowding->mask_cpus = get_affinity(&allowed) ? mask_count(&allowed) : 1;
    if (!crowding->machine_cpus) crowding->machine_cpus = larger(sysconf(_SC_NPROCESSORS_ONLN), crowding->mask_cpus);
    unsigned quota = quota_cpus(now_ns), cpus = quota ? smaller(quota, crowding->mask_cpus) : crowding->mask_cpus;
    if (crowding->limit == crowding->cpus || crowding->limit > cpus) crowding->limit = cpus;
    crowding->cpus = cpus;
}

static bool has_quota(const struct crowding *crowding) { return crowding->cpus < crowding->mask_cpus; }

// The number after so many spaces in a file. A sandbox may lack the file, or fill it with zeros.
static uint64_t read_field(const char *path, unsigned spaces) {
    char text[96];
    const char *field = read_text_file(path, text, sizeof text) ? text : NULL;
    while (field && spaces--) field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

static unsigned other_runnable_threads(unsigned awake) {
    uint64_t all = read_field("/proc/loadavg", 3);
    return !all ? UNKNOWN : all > awake ? all - awake : 0;
}

static uint64_t waits_for_a_cpu(pid_t worker) {
    char path[48];
    snprintf(path, sizeof path, "/proc/self/task/%d/schedstat", worker);
    return read_field("/proc/thread-self/schedstat", 1) + read_field(path, 1);
}

// Whether two of our threads have lately spent more than an eighth of their time waiting for a CPU, and for long
// enough. This tells real competitors from those of low priority, on other CPUs, or soon gone.
static bool has_lost_time(struct crowding *crowding, uint64_t now_ns, pid_t worker) {
    if (!crowding->measured_ns) {
        crowding->sampled = worker;
        crowding->samples = 0;
    }
    uint64_t delay_ns = waits_for_a_cpu(crowding->sampled);
    if (!delay_ns) return machine_is_crowded(now_ns);
    int64_t excess_ns = (int64_t)(delay_ns - crowding->delay_ns) - (int64_t)(now_ns - crowding->measured_ns) / 4;
    crowding->lost_ns = crowding->measured_ns && crowding->lost_ns + excess_ns > 0 ? crowding->lost_ns + excess_ns : 0;
    if (++crowding->samples % SAMPLES_OF_A_WORKER == 0 && worker != crowding->sampled)
        delay_ns = waits_for_a_cpu(crowding->sampled = worker);
    crowding->delay_ns = delay_ns;
    crowding->measured_ns = now_ns;
    return crowding->lost_ns > (int64_t)MOST_LOST_NS;
}

static void narrow(struct crowding *crowding, uint64_t now_ns, unsigned limit) {
    uint64_t slowness = has_quota(crowding) ? QUOTA_SLOWNESS : 1;
    bool try_failed = now_ns - crowding->widened_ns < slowness * TRIAL_NS;
    crowding->back_off_ns = try_failed ? smaller(2 * crowding->back_off_ns, LONGEST_BACK_OFF_NS) : LOOK_NS;
    crowding->retry_ns = now_ns + slowness * crowding->back_off_ns;
    crowding->limit = larger(limit, 1);
    crowding->measured_ns = 0;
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

static void judge(struct crowding *crowding, uint64_t now_ns, unsigned awake, pid_t worker) {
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
    } else if (used == 1 || !worker || !waits_tell || !(lacks_room || has_quota(crowding))) {
        crowding->measured_ns = 0;
        widen(crowding, now_ns, others, fair_share);
    } else if (has_lost_time(crowding, now_ns, worker)) {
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
    return now_ns >= crowding->next_look_ns ||
           (now_ns >= crowding->looked_ns + LOOK_NS && crowding->limit > 1 && machine_is_crowded(now_ns));
}

static uint64_t time_to_next_look(const struct crowding *crowding, uint64_t now_ns) {
    bool has_changed = now_ns < larger(crowding->widened_ns, crowding->narrowed_ns) + SETTLING_NS;
    if (has_changed || (crowding->measured_ns && (crowding->lost_ns || crowding->samples == 1))) return LOOK_NS;
    return crowding->limit < crowding->cpus ? CROWDED_LOOK_NS : CALM_LOOK_NS;
}

void crowding_look(struct crowding *crowding, uint64_t now_ns, unsigned awake, pid_t worker) {
    int saved_errno = errno;
    if (now_ns >= crowding->next_survey_ns) survey(crowding, now_ns);
    if (crowding->most_threads > 1 || crowding->limit < crowding->cpus) judge(crowding, now_ns, awake, worker);
    crowding->most_threads = 1;
    crowding->most_rivals = 0;
    crowding->looked_ns = now_ns;
    crowding->next_look_ns = now_ns + time_to_next_look(crowding, now_ns);
    errno = saved_errno;
}
