// For each line "CPUS QUOTA" of its input, waits until the runtime's reader sees that, and then repeats the line.
#include "base/capacity.h"

#include <stdio.h>
#include <unistd.h>

int main(void) {
    struct capacity awaited, seen;
    while (scanf("%u %f", &awaited.mask_cpus, &awaited.quota) == 2) {
        alarm(20);
        for (;; usleep(10000)) {
            seen = capacity_at(monotonic_ns());
            if (seen.mask_cpus == awaited.mask_cpus && seen.quota == awaited.quota) break;
        }
        printf("%u %g\n", seen.mask_cpus, seen.quota);
        fflush(stdout);
    }
}
