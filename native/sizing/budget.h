// The CPU budget of the calling thread, by the formula of unspin/machine/budget.py.
#pragma once

#include "common/system.h"

struct budget {
    unsigned logical_cpus; // in the affinity mask; 0 if unknown
    unsigned threads;      // at least 1
};

// `root` is the folder that holds sys/ and proc/: "" for the live system.
struct budget read_budget(const char *root, const cpu_mask *allowed);

// A plain positive decimal number, or 0.
unsigned parse_count(const char *text);
