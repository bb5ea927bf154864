// print_budget ROOT CPU...: the native budget of a saved tree, for this affinity mask.
#include "sizing/budget.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    cpu_mask allowed = {0};
    for (int i = 2; i < argc; i++) mask_add(&allowed, atoi(argv[i]));
    struct budget budget = read_budget(argv[1], &allowed);
    printf("%u %u\n", budget.logical_cpus, budget.threads);
}
