#include "base/stats.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define FILE_SIZE 16384
#define CAUSE_LENGTH 240
#define COPY_LENGTH 944
#define SPIN_BATCH_NS 1000000 // so that threads seldom contend for the sum

// The file that unspin/launch/stats.py makes.
struct counters {
    char token[16]; // random, and repeated in UNSPIN_STATS, so that a stale path cannot lead us into another file
    _Atomic uint64_t values[29];
    _Atomic uint64_t cause_count;
    char causes[16][CAUSE_LENGTH];
    _Atomic uint64_t openblas_waits, copy_count;
    char copies[13][COPY_LENGTH]; // how many waits were cured, a tab, why none was, a tab, the path
};
_Static_assert(sizeof(struct counters) == FILE_SIZE && COUNTER_COUNT <= 29, "the layout is shared with Python");

static _Alignas(CACHE_LINE) struct counters own;
static struct counters *counters = &own;
static _Atomic bool process_counted;

void count(enum counter counter) {
    if (unlikely(!atomic_load_explicit(&process_counted, memory_order_relaxed)) &&
        !atomic_exchange(&process_counted, true))
        counters->values[COUNT_PROCESSES]++;
    atomic_fetch_add_explicit(&counters->values[counter], 1, memory_order_relaxed);
}

void count_spin_ns(uint64_t spun_ns) {
    static THREAD_LOCAL uint64_t unreported_ns;
    if (likely((unreported_ns += spun_ns) < SPIN_BATCH_NS)) return;
    atomic_fetch_add_explicit(&counters->values[COUNTER_COUNT], unreported_ns, memory_order_relaxed);
    unreported_ns = 0;
}

void count_openblas_wait(void) {
    // Nobody would read the process's own counter, and every thread would contend for it.
    if (counters != &own) atomic_fetch_add_explicit(&counters->openblas_waits, 1, memory_order_relaxed);
}

static void add_line(const char *line, char *lines, size_t length, size_t room, _Atomic uint64_t *used) {
    for (size_t i = 0; i < room; i++)
        if (strncmp(lines + i * length, line, length) == 0) return;
    uint64_t slot = (*used)++;
    if (slot < room) strcpy(lines + slot * length, line);
}

void note_openblas(const char *path, size_t cured_waits, const char *refusal) {
    char line[COPY_LENGTH];
    snprintf(line, sizeof line, "%zu\t%s\t%s", cured_waits, refusal, path);
    add_line(line, (char *)counters->copies, sizeof line, COUNT_OF(counters->copies), &counters->copy_count);
}

void note_cause(const char *format, ...) {
    char cause[CAUSE_LENGTH];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    add_line(cause, (char *)counters->causes, sizeof cause, COUNT_OF(counters->causes), &counters->cause_count);
}

void stats_attach(void) {
    const char *token = secure_getenv("UNSPIN_STATS");
    if (counters != &own || !token || strlen(token) <= sizeof own.token) return;
    const char *path = token + sizeof own.token;
    int file = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (file < 0) return;
    struct counters *shared = MAP_FAILED;
    char last_byte;
    if (pread(file, &last_byte, 1, FILE_SIZE - 1) == 1)
        shared = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (shared == MAP_FAILED) return;
    if (memcmp(shared->token, token, sizeof own.token) == 0)
        counters = shared;
    else
        munmap(shared, FILE_SIZE);
}

void stats_after_fork(void) { process_counted = false; }

unsigned long unspin_regions(void) { return counters->values[COUNT_REGIONS]; }
