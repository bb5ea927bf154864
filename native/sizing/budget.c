#include "sizing/budget.h"
#include "base/capacity.h"
#include "base/cgroup.h"
#include "handover/variables.h"
#include "sizing/allocation.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool get_pools_mask(cpu_mask *mask) {
    int saved_errno = errno;
    *mask = (cpu_mask){0};
    bool is_known = sched_getaffinity(0, sizeof *mask, (cpu_set_t *)mask) == 0;
    errno = saved_errno;
    return is_known;
}

unsigned parse_count(const char *text) {
    if (!text) return 0;
    text += strspn(text, " \t");
    if (*text < '0' || *text > '9') return 0;
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    return end[strspn(end, " \t\r\n")] || value > INT_MAX ? 0 : (unsigned)value;
}

unsigned count_in(const char *variable) { return parse_count(get_variable(variable)); }

void add_cpu_list(cpu_mask *mask, const char *list) {
    char *text = (char *)list;
    while (*text >= '0' && *text <= '9') {
        unsigned long first = strtoul(text, &text, 10), last = *text == '-' ? strtoul(text + 1, &text, 10) : first;
        for (unsigned long cpu = first; cpu <= last && cpu < MAX_CPUS; cpu++) mask_add(mask, cpu);
        if (*text == ',') text++;
    }
}

void add_core(const char *root, cpu_mask *mask, unsigned cpu) {
    static const char *const names[] = {"core_cpus_list", "thread_siblings_list"};
    mask_add(mask, cpu);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[PATH_MAX], siblings[256];
        snprintf(path, sizeof path, "%s/sys/devices/system/cpu/cpu%u/topology/%s", root, cpu, names[i]);
        if (!read_text_file(path, siblings, sizeof siblings)) continue;
        add_cpu_list(mask, siblings);
        return;
    }
}

unsigned count_cores(const char *root, const cpu_mask *allowed) {
    cpu_mask counted = {0};
    unsigned cores = 0;
    for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (!mask_has(allowed, cpu) || mask_has(&counted, cpu)) continue;
        cores++;
        add_core(root, &counted, cpu);
    }
    return cores;
}

unsigned quota_threads(const char *root) {
    double quota = *root ? cgroup_cpu_quota(root) : present_quota();
    return quota > 0 && quota < MAX_CPUS ? (unsigned)quota + (quota > (unsigned)quota) : 0;
}

struct budget read_budget(const char *root, const cpu_mask *allowed) {
    unsigned threads = tighter(count_cores(root, allowed), quota_threads(root));
    threads = tighter(threads, allocated_cpus(root));
    return (struct budget){mask_count(allowed), threads ? threads : 1};
}
