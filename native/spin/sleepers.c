#include "spin/sleepers.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool is_asleep(const char *thread) {
    char path[320], status[128];
    snprintf(path, sizeof path, "/proc/self/task/%s", thread);
    if (access(path, F_OK)) return errno == ENOENT;
    read_text_file(strcat(path, "/stat"), status, sizeof status);
    // The state follows the name, which may itself hold brackets.
    const char *name_end = strrchr(status, ')');
    return name_end && name_end[1] && (name_end[2] == 'S' || name_end[2] == 'Z');
}

static size_t count_seen_asleep(DIR *threads, const char *own, uint64_t deadline_ns) {
    size_t count = 0;
    rewinddir(threads);
    for (struct dirent *thread; (thread = readdir(threads));) {
        if (thread->d_name[0] == '.') continue;
        while (strcmp(thread->d_name, own) && !is_asleep(thread->d_name)) {
            if (monotonic_ns() > deadline_ns) return 0;
            usleep(500);
        }
        count++;
    }
    return count;
}

bool others_are_seen_asleep(uint64_t patience_ns) {
    // By the number that /proc knows it by, which in a container need not be gettid's.
    char own[64] = "";
    DIR *threads = readlink("/proc/thread-self", own, sizeof own - 1) > 0 ? opendir("/proc/self/task") : NULL;
    if (!threads) return false;
    // A listing can skip a thread when another ends meanwhile, so it is repeated until two agree.
    uint64_t deadline_ns = monotonic_ns() + patience_ns;
    size_t before, count = SIZE_MAX;
    do {
        before = count;
        count = monotonic_ns() > deadline_ns ? 0 : count_seen_asleep(threads, strrchr(own, '/') + 1, deadline_ns);
    } while (count && count != before);
    closedir(threads);
    return count;
}
