// GNU parallel tells a job its slot, but not how many there are. That has to be read from its own options.
#pragma once

#include "base/system.h"

#include <sys/types.h>

// How many jobs that process runs at once, given the CPUs in its mask; 0 if that cannot be known.
unsigned parallel_slots(pid_t parallel, unsigned cpus);
