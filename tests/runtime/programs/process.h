/* What the kernel says of this process. */
#pragma once
#include "check.h"

/* A number from /proc/self/status, such as "Threads" or "VmRSS" (in kB). */
static inline long status_number(const char *name) {
    char line[256];
    long value = -1;
    FILE *file = fopen("/proc/self/status", "r");
    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (!strncmp(line, name, strlen(name))) value = atol(line + strlen(name) + 1);
    fclose(file);
    CHECK(value >= 0);
    return value;
}

/* Such as 'R' for running or 'S' for asleep. */
static inline char state_of_thread(long id) {
    char path[64], state;
    snprintf(path, sizeof path, "/proc/self/task/%ld/stat", id);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1 && fclose(file) == 0);
    return state;
}

/* Threads that were told to end may take a moment. */
static inline void await_at_most_threads(long most) {
    for (int waited = 0; status_number("Threads") > most; waited++) {
        CHECK(waited < 20000);
        usleep(1000);
    }
}
