// scripted_waits POLICY COUNT:WAIT_US:NEIGHBOUR...: the runtime's waiting code on a made-up clock and scheduler.
// Opening a file while the program's serial code may run is fatal.
// A line for each run of waits gives its yields, and the microseconds after which the last wait slept, or -1.
#include "made_up_kernel.h"
#include "wait/waiting.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TURN_NS = 20, FREE_YIELD_NS = 300, TEAMMATES_TURN_NS = 10 * 1000, SLICE_NS = 3 * 1000 * 1000 };
enum { SLOW_TURN_NS = 300 * 1000 };
static uint64_t start_ns, end_ns, slice_used_ns;
static long yields, slept_us;
static enum wait_kind kind = WAIT_FOR_TEAMMATE;
static char neighbour[32];
static struct wait_policy policy = {.spin_ns = SPIN_ADAPTIVELY, .threads = 2, .capacity = {2, 0}};

static bool has(const char *word) { return strstr(neighbour, word); }

static _Thread_local bool is_teammate;

// It gets as far as its first yield.
static void *wait_as_teammate(void *unused) {
    is_teammate = true;
    struct wait wait = {.policy = &(struct wait_policy){.spin_ns = SPIN_FOREVER_NS}, .kind = WAIT_FOR_REGION};
    wait_look(&wait);
    return NULL;
}

static void let_teammate_yield(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, wait_as_teammate, NULL);
    pthread_join(thread, NULL);
}

static void give_cpu_away(uint64_t length_ns) {
    now_ns += length_ns;
    lose_the_cpu(length_ns);
}

// A `stranger` takes the CPU at each yield. A `container`, being in another group, takes it only when a slice ends, and
// so does a `hypervisor`, of which the kernel knows nothing. A `teammate` runs at a yield, unless the kernel is `deaf`,
// and has much to do if it is `slow`.
int sched_yield(void) {
    if (is_teammate) pthread_exit(NULL);
    yields++;
    now_ns += FREE_YIELD_NS;
    if (has("teammate") && !has("deaf")) {
        give_cpu_away(has("slow") ? SLOW_TURN_NS : TEAMMATES_TURN_NS);
        let_teammate_yield();
    }
    if (has("stranger")) give_cpu_away(SLICE_NS);
    return 0;
}

static void run_for(uint64_t length_ns) {
    now_ns += length_ns;
    if ((slice_used_ns += length_ns) < SLICE_NS) return;
    slice_used_ns = 0;
    if (has("stranger") || has("container")) give_cpu_away(SLICE_NS);
    if (has("hypervisor")) now_ns += SLICE_NS;
}

int sched_getcpu(void) { return 0; }

uint64_t read_number_in(const char *path, unsigned spaces) {
    if (kind == WAIT_FOR_REGION && (policy.is_foreign || now_ns < end_ns)) abort();
    return queued_ns();
}

void futex_wake(_Atomic uint32_t *word, int count) {}

void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns) {
    slept_us = (now_ns - start_ns) / 1000;
    counts.sleeps++;
    now_ns = larger(now_ns, end_ns);
}

static void read_policy(const char *names) {
    is_sandboxed = strstr(names, "sandbox");
    if (strstr(names, "dear")) surcharge_ns = 10 * 1000;
    policy.is_foreign = strstr(names, "foreign");
    if (strstr(names, "idle")) kind = WAIT_FOR_REGION;
    if (strstr(names, "outnumbers")) policy.threads = 8;
    if (strstr(names, "quota=")) sscanf(strstr(names, "quota="), "quota=%f", &policy.capacity.quota);
    sscanf(names, "spin=%lu", &policy.spin_ns);
}

int main(int count, char **arguments) {
    read_policy(arguments[1]);
    struct bell bell = {0};
    for (int i = 2; i < count; i++) {
        long waits, wait_us;
        if (sscanf(arguments[i], "%ld:%ld:%31s", &waits, &wait_us, neighbour) != 3) return 2;
        for (yields = 0; waits--;) {
            if (has("teammate")) let_teammate_yield();
            start_ns = now_ns;
            end_ns = now_ns + wait_us * 1000;
            slept_us = -1;
            struct wait wait = {&bell, &policy, kind};
            for (; now_ns < end_ns; run_for(TURN_NS)) wait_step(&wait);
            wait_finish(&wait);
        }
        printf("%ld %ld\n", yields, slept_us);
    }
}
