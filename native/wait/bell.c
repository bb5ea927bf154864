#include "wait/bell.h"
#include "wait/contention.h"

enum { LONGEST_RING_NS = 20 * 1000, LONGEST_LATENCY_NS = 400 * 1000 };

// The waker's part, and the time until the sleeper runs. The second grows twentyfold where idle CPUs sleep deeply.
static _Alignas(CACHE_LINE) _Atomic uint32_t ring_ns = 1000, latency_ns = 5000;

// A team waits for its slowest, so an estimate rises sooner than it falls. Its steps are bounded, so one freak counts
// for little, and a sample near it writes nothing.
static void learn(_Atomic uint32_t *estimate_ns, uint64_t sample_ns, uint32_t most_ns, uint64_t now_ns) {
    uint32_t old_ns = PEEK(*estimate_ns), new_ns = old_ns;
    if (sample_ns > old_ns + old_ns / 4) new_ns = smaller(old_ns + old_ns / 4, most_ns);
    if (sample_ns < old_ns / 2) new_ns = old_ns - old_ns / 16;
    if (new_ns != old_ns && !machine_is_crowded(now_ns)) HINT(*estimate_ns, new_ns);
}

// Also runs on parked threads, so it touches nothing thread-local.
void wake_sleepers(struct bell *bell, int most) {
    uint64_t started_ns = monotonic_ns();
    HINT(bell->rung_ns, (uint32_t)started_ns);
    if (!atomic_exchange(&bell->asleep, 0)) return;
    futex_wake(&bell->asleep, most);
    if (most == 1) learn(&ring_ns, monotonic_ns() - started_ns, LONGEST_RING_NS, started_ns);
}

void sleep_on(struct bell *bell, uint64_t timeout_ns) {
    uint32_t last_rung_ns = PEEK(bell->rung_ns);
    if (!PEEK(bell->asleep)) return;
    futex_wait(&bell->asleep, 1, timeout_ns);
    uint32_t rung_ns = PEEK(bell->rung_ns);
    uint64_t now_ns = monotonic_ns();
    int32_t late_ns = (int32_t)((uint32_t)now_ns - rung_ns);
    if (rung_ns == last_rung_ns || late_ns <= 0) return;
    contention_note_absence(late_ns);
    learn(&latency_ns, late_ns, LONGEST_LATENCY_NS, now_ns);
}

uint64_t time_to_wake(unsigned threads) {
    uint64_t total_ns = 0, sleepers = larger(threads, 2) - 1;
    for (; sleepers; sleepers = (sleepers - 1) / FAN_OUT)
        total_ns += PEEK(latency_ns) + smaller(sleepers, FAN_OUT) * PEEK(ring_ns);
    return total_ns;
}
