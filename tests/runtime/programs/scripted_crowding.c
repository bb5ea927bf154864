// scripted_crowding MACHINE MASK QUOTA STAGE...: the code that judges crowding, on a made-up machine.
// A stage is MILLISECONDS:OTHERS:COMPETITORS:RIVALS. Of the other runnable threads, the competitors want our CPUs, and
// the rivals are callers in this process. A line for each stage gives the limit at its end, and its mean.
#include "fold/crowding.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEP_NS = 500 * 1000 };
static unsigned machine, mask, runnable;
static double quota, waited_ns = 1;

unsigned mask_count(const cpu_mask *unused) { return mask; }
bool get_affinity(cpu_mask *unused) { return true; }
long sysconf(int name) { return machine; }
double cgroup_cpu_quota(const char *root) { return quota; }
bool folding_is_hindered_now(void) { return false; }
bool machine_is_crowded(uint64_t now_ns) { return false; }

bool read_text_file(const char *path, char *text, size_t size) {
    if (strstr(path, "loadavg")) return snprintf(text, size, "0.1 0.1 0.1 %u/999 1", runnable);
    return snprintf(text, size, "1 %.0f 1", waited_ns);
}

int main(int count, char **arguments) {
    machine = atoi(arguments[1]), mask = atoi(arguments[2]), quota = atof(arguments[3]);
    struct crowding crowding = {0};
    uint64_t now_ns = 1000 * 1000 * 1000;
    for (int i = 4; i < count; i++) {
        unsigned milliseconds, others, competitors, rivals, steps = 0;
        if (sscanf(arguments[i], "%u:%u:%u:%u", &milliseconds, &others, &competitors, &rivals) != 4) return 2;
        double sum = 0;
        for (; steps < 2 * milliseconds; steps++, now_ns += STEP_NS) {
            unsigned threads = crowding.limit ? crowding.limit : 1;
            runnable = threads + others;
            if (threads + competitors > mask) waited_ns += STEP_NS * (1 - (double)mask / (threads + competitors));
            if (rivals) crowding_meet_rivals(&crowding, rivals);
            if (crowding_is_due(&crowding, now_ns)) crowding_look(&crowding, now_ns, threads, threads > 1 ? 7 : 0);
            crowding.most_threads = larger(crowding.most_threads, crowding.limit);
            sum += crowding.limit;
        }
        printf("%u %f\n", crowding.limit, sum / steps);
    }
}
