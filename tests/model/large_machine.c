// large_machine THREADS LATENCY_US SPIN_US WORK_US SPREAD_US PAUSE_US: a model of one team on an idle machine.
//
// The members run the runtime's own waiting code, each on a made-up clock. A region gives each of them WORK_US and up
// to SPREAD_US more, and PAUSE_US of serial work follows it. Members wake each other as the runtime's tree does. Waking
// costs the waker 1 us, and the sleeper runs LATENCY_US later. SPIN_US is a fixed spin time, or -1 for the runtime's
// choice. Prints the microseconds that a region and its pause take, and those that a member spins in them.
#include "../runtime/programs/made_up_kernel.h"
#include "wait/waiting.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_THREADS = 256, WARM_UP = 30, REGIONS = 100, RING_NS = 1000, HAND_OVER_NS = 100, LOOK_NS = 2000 };

// Built with _Thread_local defined to put variables here, so that one real thread can play all.
extern char __start_per_thread[], __stop_per_thread[];

static struct member {
    uint64_t clock_ns;
    struct bell bell;
    char thread_locals[1024];
} members[MOST_THREADS], *running, *waker;

static struct wait_policy policy;
static uint64_t latency_ns;

int sched_getcpu(void) { return running - members; }

int sched_yield(void) { return 0; }

uint64_t read_number_in(const char *path, unsigned spaces) { return queued_ns(); }

void futex_wake(_Atomic uint32_t *word, int count) { now_ns += RING_NS; }

void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns) {
    now_ns = waker->clock_ns;
    ring(&running->bell);
    waker->clock_ns = now_ns;
    now_ns += latency_ns;
}

// The wait ends at the waker's present time.
static void wait_for(struct member *member, struct member *by, enum wait_kind kind) {
    size_t size = __stop_per_thread - __start_per_thread;
    running = member, waker = by, now_ns = member->clock_ns;
    memcpy(__start_per_thread, member->thread_locals, size);
    struct wait wait = {&member->bell, &policy, kind};
    for (; now_ns < waker->clock_ns && !wait.done_spinning; now_ns += LOOK_NS) wait.done_spinning = !wait_look(&wait);
    if (now_ns < waker->clock_ns) {
        wait_step(&wait); // announces
        wait_step(&wait); // sleeps
    } else {
        now_ns = larger(member->clock_ns, waker->clock_ns) + HAND_OVER_NS;
    }
    wait_finish(&wait);
    memcpy(member->thread_locals, __start_per_thread, size);
    member->clock_ns = now_ns;
}

static void run_region(uint64_t work_ns, uint64_t spread_ns, uint64_t pause_ns) {
    for (unsigned id = 1; id < policy.threads; id++)
        wait_for(&members[id], &members[(id - 1) / FAN_OUT], WAIT_FOR_REGION);
    struct member *last = members;
    for (struct member *member = members; member < members + policy.threads; member++) {
        member->clock_ns += work_ns + (uint64_t)(spread_ns * drand48());
        if (member->clock_ns > last->clock_ns) last = member;
    }
    if (last != members) wait_for(members, last, WAIT_FOR_TEAMMATE);
    members->clock_ns += pause_ns;
}

int main(int count, char **arguments) {
    long values[6];
    for (int i = 0; i < 6; i++) values[i] = atol(arguments[i + 1]);
    unsigned threads = values[0];
    latency_ns = values[1] * 1000;
    policy = (struct wait_policy){values[2] < 0 ? SPIN_ADAPTIVELY : values[2] * 1000, threads, {threads, 0}};
    if (count > 7) policy.capacity.quota = atof(arguments[7]);
    for (unsigned id = 0; id < threads; id++) {
        members[id].clock_ns = now_ns;
        memcpy(members[id].thread_locals, __start_per_thread, __stop_per_thread - __start_per_thread);
    }
    // The team begins asleep, as after a program's long start.
    members->clock_ns += 50 * 1000 * 1000;
    uint64_t started_ns = 0;
    for (int region = -WARM_UP; region < REGIONS; region++) {
        if (!region) started_ns = members->clock_ns, spun_ns = 0;
        run_region(values[3] * 1000, values[4] * 1000, values[5] * 1000);
    }
    printf("%f %f\n", (members->clock_ns - started_ns) / 1e3 / REGIONS, spun_ns / 1e3 / REGIONS / threads);
}
