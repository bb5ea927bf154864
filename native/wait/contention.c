#include "wait/contention.h"
#include "wait/spell.h"

#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    LOOK_NS = 2 * 1000 * 1000,
    TIME_PER_SYSTEM_CALL = 200,       // where those are dear
    SHORTEST_ABSENCE_NS = 500 * 1000, // beyond any interrupt, and any waking from a deep idle state
    // A thread may lose this part of its time, and this much more, to competitors of low priority or soon gone.
    TOLERATED_PART = 8,
    MOST_LOST_NS = 1000 * 1000,
};

static _Alignas(CACHE_LINE) struct spell crowded;
static _Atomic uint64_t loss_ns;

// One kind of evidence, and the kernel's counts as of its last reading.
struct gauge {
    uint64_t read_ns, next_ns, absent_ns, lost_ns;
    long preemptions, sleeps;
    uint64_t total_ns; // of time in a run queue, or of CPU time
    pid_t total_of;    // the kernel thread whose total that is, or 0 if it is out of date
};

static THREAD_LOCAL struct meter {
    struct gauge queue, cpu;
    struct spell contended;
} own_meter;

struct switches {
    bool was_preempted, has_slept, are_counted;
};

bool machine_is_crowded(uint64_t now_ns) { return spell_holds(&crowded, now_ns); }

uint64_t latest_loss_ns(void) { return PEEK(loss_ns); }

void contention_note_absence(uint64_t length_ns) {
    if (length_ns < SHORTEST_ABSENCE_NS) return;
    own_meter.queue.absent_ns += length_ns;
    own_meter.cpu.absent_ns += length_ns;
}

static struct switches switches_since(struct gauge *gauge) {
    struct rusage usage = {0};
    call_kernel(SYS_getrusage, RUSAGE_THREAD, (long)&usage, 0, 0);
    struct switches switches = {usage.ru_nivcsw != gauge->preemptions, usage.ru_nvcsw != gauge->sleeps,
                                usage.ru_nivcsw || usage.ru_nvcsw};
    gauge->preemptions = usage.ru_nivcsw;
    gauge->sleeps = usage.ru_nvcsw;
    return switches;
}

// The file costs ten times as much as the counts of switches, so it is read only when they show a reason.
static uint64_t lost_by_queue(struct gauge *gauge, uint64_t passed_ns) {
    struct switches switches = switches_since(gauge);
    if (!switches.was_preempted && !gauge->absent_ns && !gauge->lost_ns) {
        if (switches.has_slept) gauge->total_of = 0;
        return 0;
    }
    uint64_t queued_ns = read_number_in("/proc/thread-self/schedstat", 1), growth_ns = queued_ns - gauge->total_ns;
    if (!queued_ns) return gauge->absent_ns;
    pid_t self = own_thread_id();
    if (gauge->total_of != self) growth_ns = smaller(growth_ns, gauge->absent_ns);
    gauge->total_ns = queued_ns;
    gauge->total_of = self;
    return smaller(growth_ns, passed_ns);
}

static uint64_t lost_by_cpu_time(struct gauge *gauge, uint64_t passed_ns) {
    struct switches switches = switches_since(gauge);
    if (!switches.are_counted) return gauge->absent_ns;
    uint64_t cpu_ns = cpu_time_of(0), used_ns = cpu_ns - gauge->total_ns;
    gauge->total_ns = cpu_ns;
    if (!switches.was_preempted) return 0;
    uint64_t unused_ns = passed_ns - smaller(used_ns, passed_ns);
    return switches.has_slept || !gauge->read_ns ? smaller(gauge->absent_ns, unused_ns) : unused_ns;
}

static bool look(struct gauge *gauge, uint64_t (*lost_by)(struct gauge *, uint64_t), uint64_t now_ns) {
    if (likely(now_ns < gauge->next_ns)) return spell_holds(&own_meter.contended, now_ns);
    uint64_t passed_ns = now_ns - gauge->read_ns, new_ns = lost_by(gauge, passed_ns), lost_ns = gauge->lost_ns + new_ns;
    gauge->lost_ns = lost_ns - smaller(lost_ns, passed_ns / TOLERATED_PART);
    gauge->read_ns = now_ns;
    gauge->next_ns = now_ns + LOOK_NS + TIME_PER_SYSTEM_CALL * system_call_surcharge_ns();
    gauge->absent_ns = 0;
    if (gauge->lost_ns > MOST_LOST_NS) {
        gauge->lost_ns = 0;
        spell_renew(&own_meter.contended, now_ns - new_ns, now_ns);
        spell_renew(&crowded, now_ns - new_ns, now_ns);
        HINT(loss_ns, now_ns - new_ns);
    }
    return spell_holds(&own_meter.contended, now_ns);
}

bool cpu_is_contended(uint64_t now_ns) { return look(&own_meter.queue, lost_by_queue, now_ns); }

bool cpu_seems_contended(uint64_t now_ns) { return look(&own_meter.cpu, lost_by_cpu_time, now_ns); }

bool cpu_was_contended(uint64_t now_ns) { return spell_holds(&own_meter.contended, now_ns); }
