// Divides a mask's cores among workers. `root` is the folder that holds sys/: "" for the live system.
#pragma once

#include "base/system.h"

// The CPUs of worker `index` of `count`: whole cores of one NUMA node, shared only when workers outnumber cores.
// `allowed` is not empty.
cpu_mask cpus_of_worker(const char *root, const cpu_mask *allowed, unsigned index, unsigned count);

// Moves every thread of this process.
void pin_process(const cpu_mask *cpus);

// The least used of `count` places among this user's processes in the same mask, held until this process ends or execs.
unsigned take_free_place(const cpu_mask *allowed, unsigned count);
