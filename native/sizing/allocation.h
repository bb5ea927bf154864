// The CPUs that a batch scheduler gave this process on this machine, as unspin/system/allocation.py reads them.
#pragma once

#include <stdbool.h>

// 0 outside a job. `root` is the folder that holds proc/ and the lists of hosts: "" for the live system.
unsigned allocated_cpus(const char *root);

// Whether this descends from the shell of `srun -n N --pty bash`. The other tasks had no input and have ended.
bool is_in_sruns_shell(const char *root);
