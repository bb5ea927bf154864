// The CPUs that a batch scheduler gave this process on this machine, as unspin/system/allocation.py reads them.
#pragma once

// 0 outside a job. `root` is the folder that holds proc/ and the lists of hosts: "" for the live system.
unsigned allocated_cpus(const char *root);
