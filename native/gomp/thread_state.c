#include "gomp/thread_state.h"
#include "base/tables.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LOOKS = 100, MICROSECONDS_BETWEEN_LOOKS = 2000 };

// Each of its regions calls at::internal::set_thread_num, and sets up and restores its thread-local state.
static bool uses_pytorchs_pool(const struct image *image) {
    static const char mark[] = "_ZN2at8internal14set_thread_numEi";
    if (image_find(image, mark, NULL)) return true;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);)
        if (strcmp(import.name, mark) == 0) return true;
    return false;
}

bool may_keep_thread_state(const struct image *client) {
    static const char *const marks[] = {STATELESS_EXPORTS};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (image_find(client, marks[i], NULL)) return false;
    for (size_t i = 0; i < client->segment_count; i++)
        if (client->segments[i].p_type == PT_TLS) return !uses_pytorchs_pool(client);
    return false;
}

enum whereabouts { ELSEWHERE, RUNNING, MAYBE_IN_RUNTIME };

// The kernel ends a sleeping thread's line with its program counter. Only on x86-64 does libgomp sleep in its own code.
static enum whereabouts whereabouts_of(const char *thread, const struct image *runtime) {
    char path[300], line[256];
    snprintf(path, sizeof path, "/proc/self/task/%s/syscall", thread);
    if (!read_text_file(path, line, sizeof line))
        return access(path, F_OK) && access("/proc/self/syscall", F_OK) == 0 ? ELSEWHERE : MAYBE_IN_RUNTIME;
    const char *counter = strrchr(line, ' ');
    if (!counter) return RUNNING;
#if defined(__x86_64__)
    return image_holds(runtime, (void *)strtoull(counter, NULL, 16)) ? MAYBE_IN_RUNTIME : ELSEWHERE;
#else
    (void)runtime;
    return atoi(line) == SYS_futex ? MAYBE_IN_RUNTIME : ELSEWHERE;
#endif
}

bool may_have_workers(const struct image *runtime) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads) return true;
    enum whereabouts where = ELSEWHERE;
    unsigned looks = 0;
    for (const struct dirent *entry; where == ELSEWHERE && (entry = readdir(threads));) {
        if (entry->d_name[0] == '.' || atol(entry->d_name) == syscall(SYS_gettid)) continue;
        // Idle threads of any pool spin for a while.
        while ((where = whereabouts_of(entry->d_name, runtime)) == RUNNING && looks++ < LOOKS)
            usleep(MICROSECONDS_BETWEEN_LOOKS);
    }
    closedir(threads);
    return where != ELSEWHERE;
}
