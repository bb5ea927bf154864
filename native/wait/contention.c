#include "wait/contention.h"
#include "wait/spell.h"

#include <sys/resource.h>
#include <sys/syscall.h>

enum {
    LOOK_NS = 2 * 1000 * 1000,
    SHORTEST_ABSENCE_NS = 500 * 1000, // beyond any interrupt, and any waking from a deep idle state
    // A thread may lose this part of its time, and this much more, to competitors of low priority or soon gone.
    TOLERATED_PART = 8,
    MOST_LOST_NS = 1000 * 1000,
};

static _Alignas(CACHE_LINE) struct spell crowded;
static _Atomic uint64_t loss_ns;

static THREAD_LOCAL struct meter {
    uint64_t looked_ns, absent_ns, lost_ns;
    long preemptions, sleeps;
    uint64_t queued_ns; // the kernel's count
    pid_t queued_of;    // the kernel thread whose count that is, or 0 if it is out of date
    struct spell contended;
} own_meter;

bool machine_is_crowded(uint64_t now_ns) { return spell_holds(&crowded, now_ns); }

uint64_t latest_loss_ns(void) { return PEEK(loss_ns); }

void contention_note_absence(uint64_t length_ns) {
    if (length_ns >= SHORTEST_ABSENCE_NS) own_meter.absent_ns += length_ns;
}

// The file costs ten times as much as these counts, so it is read only when they show a reason.
static uint64_t newly_lost_ns(struct meter *meter) {
    struct rusage usage = {0};
    call_kernel(SYS_getrusage, RUSAGE_THREAD, (long)&usage, 0, 0);
    bool was_preempted = usage.ru_nivcsw != meter->preemptions, has_slept = usage.ru_nvcsw != meter->sleeps;
    meter->preemptions = usage.ru_nivcsw;
    meter->sleeps = usage.ru_nvcsw;
    if (!was_preempted && !meter->absent_ns && !meter->lost_ns) {
        if (has_slept) meter->queued_of = 0;
        return 0;
    }
    uint64_t queued_ns = read_number_in("/proc/thread-self/schedstat", 1), growth_ns = queued_ns - meter->queued_ns;
    if (!queued_ns) return meter->absent_ns;
    pid_t self = own_thread_id();
    if (meter->queued_of != self) growth_ns = smaller(growth_ns, meter->absent_ns);
    meter->queued_ns = queued_ns;
    meter->queued_of = self;
    return growth_ns;
}

static void look(struct meter *meter, uint64_t now_ns) {
    uint64_t passed_ns = now_ns - meter->looked_ns, new_ns = smaller(newly_lost_ns(meter), passed_ns);
    uint64_t lost_ns = meter->lost_ns + new_ns;
    meter->lost_ns = lost_ns - smaller(lost_ns, passed_ns / TOLERATED_PART);
    meter->looked_ns = now_ns;
    meter->absent_ns = 0;
    if (meter->lost_ns <= MOST_LOST_NS) return;
    meter->lost_ns = 0;
    spell_renew(&meter->contended, now_ns - new_ns, now_ns);
    spell_renew(&crowded, now_ns - new_ns, now_ns);
    HINT(loss_ns, now_ns - new_ns);
}

bool cpu_is_contended(uint64_t now_ns) {
    struct meter *meter = &own_meter;
    if (unlikely(now_ns >= meter->looked_ns + LOOK_NS)) look(meter, now_ns);
    return spell_holds(&meter->contended, now_ns);
}
