// Usage: layout ROOT CPU_LIST WORKERS. Prints each worker's CPUs on the machine saved under ROOT.
#include "sizing/budget.h"
#include "sizing/pinning.h"

#include <stdio.h>

int main(int count, char **arguments) {
    if (count != 4) return 2;
    cpu_mask allowed = {0};
    add_cpu_list(&allowed, arguments[2]);
    unsigned workers = parse_count(arguments[3]);
    for (unsigned index = 0; index < workers; index++) {
        cpu_mask cpus = cpus_of_worker(arguments[1], &allowed, index, workers);
        for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
            if (mask_has(&cpus, cpu)) printf("%u ", cpu);
        putchar('\n');
    }
}
