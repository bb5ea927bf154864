#include "kmp/load.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>

#define RECOUNT_AFTER_NS (1000 * 1000 * 1000)

// The sum of `count_in` over a folder's numbered entries, each given by its path with `suffix` added.
static unsigned sum_over(const char *folder, const char *suffix, unsigned (*count_in)(const char *)) {
    DIR *listing = opendir(folder);
    if (!listing) return 0;
    unsigned sum = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char path[64];
        if (entry->d_name[0] < '0' || entry->d_name[0] > '9') continue;
        if (snprintf(path, sizeof path, "%s/%s/%s", folder, entry->d_name, suffix) < (int)sizeof path)
            sum += count_in(path);
    }
    closedir(listing);
    return sum;
}

static unsigned is_running(const char *stat_path) { return is_runnable(stat_path); }

static unsigned running_in_process(const char *tasks) { return sum_over(tasks, "stat", is_running); }

unsigned other_running_threads(const struct team *team) {
    static _Atomic uint64_t counted_ns;
    static _Atomic unsigned others;
    uint64_t now_ns = monotonic_ns();
    if (now_ns < counted_ns + RECOUNT_AFTER_NS) return others;
    int saved_errno = errno;
    // Workers that fall asleep during the count must not pass for others.
    unsigned own = awake_members(team), all = sum_over("/proc", "task", running_in_process);
    errno = saved_errno;
    others = all > own ? all - own : 0;
    counted_ns = now_ns;
    return others;
}
