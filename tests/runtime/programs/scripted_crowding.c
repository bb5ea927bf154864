// scripted_crowding MACHINE MASK KERNEL STAGE...: the code that judges crowding, on a made-up machine.
// A stage is MILLISECONDS:OTHERS:COMPETITORS:RIVALS:QUOTA. Of the other runnable threads, the competitors want our
// CPUs, and the rivals are callers in this process. A line for each stage gives the limit at its end, its mean,
// and how many files were read.
#include "base/capacity.h"
#include "fold/crowding.h"
#include "made_up_kernel.h"
#include "wait/contention.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEP_NS = 500 * 1000, SLICE_NS = 1000 * 1000 };
static unsigned machine, mask, runnable, reading_ns, readings;
static float quota;

struct capacity capacity_at(uint64_t now_ns) {
    return (struct capacity){mask, quota};
}
long sysconf(int name) { return machine; }
bool folding_is_hindered_now(void) { return false; }

uint64_t read_number_in(const char *path, unsigned spaces) {
    now_ns += reading_ns;
    readings++;
    return strstr(path, "schedstat") ? queued_ns() : is_sandboxed ? 0 : runnable;
}

// One thread stands for all. It loses its part of the time in whole slices.
static void compete(unsigned threads) {
    static double owed_ns;
    if (threads > mask) owed_ns += STEP_NS * (1 - (double)mask / threads);
    if (owed_ns < SLICE_NS) return;
    owed_ns -= SLICE_NS;
    lose_the_cpu(SLICE_NS);
    contention_note_absence(SLICE_NS);
}

int main(int count, char **arguments) {
    machine = atoi(arguments[1]), mask = atoi(arguments[2]), is_sandboxed = strcmp(arguments[3], "sandbox") == 0;
    reading_ns = strcmp(arguments[3], "emulated") ? 0 : 300 * 1000;
    struct crowding crowding = {0};
    for (int i = 4; i < count; i++) {
        unsigned milliseconds, others, competitors, rivals, steps = 0;
        if (sscanf(arguments[i], "%u:%u:%u:%u:%f", &milliseconds, &others, &competitors, &rivals, &quota) != 5)
            return 2;
        double sum = readings = 0;
        for (; steps < 2 * milliseconds; steps++, now_ns += STEP_NS) {
            unsigned threads = crowding.limit ? crowding.limit : 1;
            runnable = threads + others;
            compete(threads + competitors);
            if (threads > 1) cpu_is_contended(now_ns); // as each wait does
            if (rivals) crowding_meet_rivals(&crowding, rivals);
            if (crowding_is_due(&crowding, now_ns)) crowding_look(&crowding, now_ns, threads);
            crowding.most_threads = larger(crowding.most_threads, crowding.limit);
            sum += crowding.limit;
        }
        printf("%u %f %u\n", crowding.limit, sum / steps, readings);
    }
}
