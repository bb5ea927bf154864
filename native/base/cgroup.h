// The limits that this process's cgroups and their ancestors set, for v1 and v2.
// `root` is the folder that holds sys/ and proc/: "" for the live system. Each gives 0 for no limit or an unknown one.
#pragma once

#include "base/system.h"

double cgroup_cpu_quota(const char *root);
double cgroup_pids_limit(const char *root);
// How many more tasks fit just now. This one gives -1 for no limit.
double cgroup_pids_left(const char *root);

// The live system's quota, at less cost from the second call on. For one thread at a time; see capacity.h.
double cgroup_cpu_quota_again(void);
