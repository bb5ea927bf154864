// scripted_waits POLICY WAIT_US:YIELD_NS...: the runtime's waiting code on a made-up clock and scheduler.
// Each wait ends after WAIT_US, and each yield in it takes YIELD_NS. A line for each gives its yields and the
// microseconds after which it slept, or -1.
#include "wait/waiting.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

enum { TURN_NS = 20 };
static long now_ns = 1000 * 1000 * 1000, start_ns, end_ns, yield_ns, yields, slept_us;

uint64_t monotonic_ns(void) { return now_ns; }

uint64_t system_call_ns(void) { return 100; }

int sched_yield(void) {
    yields++;
    now_ns += yield_ns;
    return 0;
}

void futex_wait(_Atomic uint32_t *word, uint32_t expected, uint64_t timeout_ns) {
    slept_us = (now_ns - start_ns) / 1000;
    now_ns = end_ns;
}

int main(int count, char **arguments) {
    const char *names = arguments[1];
    struct wait_policy policy = {
        .spin_ns = SPIN_ADAPTIVELY,
        .outnumbers_cpus = strstr(names, "outnumbers"),
        .has_rivals = strstr(names, "rivals"),
        .is_patient = strstr(names, "patient"),
        .exceeds_quota = strstr(names, "quota"),
    };
    sscanf(names, "spin=%lu", &policy.spin_ns);
    struct bell bell = {0};
    for (int i = 2; i < count; i++) {
        long wait_us;
        if (sscanf(arguments[i], "%ld:%ld", &wait_us, &yield_ns) != 2) return 2;
        start_ns = now_ns;
        end_ns = now_ns + wait_us * 1000;
        yields = 0;
        slept_us = -1;
        struct wait wait = {&bell, &policy, WAIT_FOR_TEAMMATE, .is_apart = strstr(names, "apart")};
        while ((now_ns += TURN_NS) < end_ns) wait_step(&wait);
        wait_finish(&wait);
        printf("%ld %ld\n", yields, slept_us);
    }
}
