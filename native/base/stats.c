#include "base/stats.h"
#include "base/segment.h"
#include "base/stats_layout.h"
#include "base/thread_local.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// Keeps the notes for forked children, and the counts too where there is no segment to be had. Its initial value
// puts it in the library's own mapping, where unspin/launch/readings.py looks for it.
static struct counters unpublished = {.format = FORMAT};

static _Alignas(CACHE_LINE) struct {
    struct counters *_Atomic own; // null until first needed, so that a process with no pool pays nothing
    struct counters *_Atomic tree;
    _Atomic bool is_on, filter_is_trusted, has_started_a_region;
    // By thread pointer. A thread that comes by an ended one's stack has its pointer, and takes over its row.
    char *_Atomic owners[LANES];
} state;

static struct counters *publish(void) {
    bool may_share = state.filter_is_trusted || segment_calls_are_safe();
    struct counters *segment = may_share ? segment_create(sizeof *segment) : NULL;
    struct counters *own = segment ? segment : &unpublished, *first = NULL;
    if (segment) {
        own->cause_count = unpublished.cause_count;
        own->copy_count = unpublished.copy_count;
        memcpy(own->causes, unpublished.causes, smaller(own->cause_count, COUNT_OF(own->causes)) * CAUSE_LENGTH);
        memcpy(own->copies, unpublished.copies, smaller(own->copy_count, COUNT_OF(own->copies)) * COPY_LENGTH);
    }
    if (!atomic_compare_exchange_strong(&state.own, &first, own)) {
        if (segment) segment_detach(segment, sizeof *segment);
        return first;
    }
    memcpy(own->format, FORMAT, sizeof own->format);
    own->pid = (uint64_t)call_kernel(SYS_getpid, 0, 0, 0, 0);
    return own;
}

static inline struct counters *own_counters(void) {
    struct counters *own = atomic_load_explicit(&state.own, memory_order_acquire);
    return likely(own) || !state.is_on ? own : publish();
}

static inline bool owns(unsigned lane, char *thread) {
    char *owner = PEEK(state.owners[lane]);
    return likely(owner == thread) || (!owner && atomic_compare_exchange_strong(&state.owners[lane], &owner, thread));
}

static inline void add(enum counter counter, uint64_t amount) {
    struct counters *own = own_counters(), *tree = atomic_load_explicit(&state.tree, memory_order_acquire);
    if (!own && !tree) return;
    char *thread = thread_pointer();
    unsigned lane = (uintptr_t)thread * 0x9e3779b97f4a7c15u >> (64 - LANE_BITS);
    if (unlikely(tree)) atomic_fetch_add_explicit(&tree->shared[lane][counter], amount, memory_order_relaxed);
    if (!own) return;
    if (owns(lane, thread))
        HINT(own->owned[lane][counter], PEEK(own->owned[lane][counter]) + amount);
    else
        atomic_fetch_add_explicit(&own->shared[lane][counter], amount, memory_order_relaxed);
}

void count(enum counter counter) {
    if (unlikely(!PEEK(state.has_started_a_region)) && !atomic_exchange(&state.has_started_a_region, true))
        add(COUNT_PROCESSES, 1);
    add(counter, 1);
}

void count_spin_ns(uint64_t spun_ns) { add(COUNT_SPIN_NS, spun_ns); }

void count_openblas_wait(void) { add(COUNT_OPENBLAS_WAITS, 1); }

static void add_line(const char *line, char *lines, size_t length, size_t room, _Atomic uint64_t *used) {
    for (size_t i = 0; i < room; i++)
        if (strncmp(lines + i * length, line, length) == 0) return;
    uint64_t slot = (*used)++;
    if (slot < room) strcpy(lines + slot * length, line);
}

static void add_copy(struct counters *to, const char *line) {
    add_line(line, (char *)to->copies, COPY_LENGTH, COUNT_OF(to->copies), &to->copy_count);
}

static void add_cause(struct counters *to, const char *line) {
    add_line(line, (char *)to->causes, CAUSE_LENGTH, COUNT_OF(to->causes), &to->cause_count);
}

static void note(void (*add_to)(struct counters *, const char *), const char *line) {
    struct counters *all[] = {own_counters(), &unpublished, state.tree};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i]) add_to(all[i], line);
}

void note_openblas(const char *path, size_t cured_waits, const char *refusal) {
    char line[COPY_LENGTH];
    snprintf(line, sizeof line, "%zu\t%s\t%s", cured_waits, refusal, path);
    note(add_copy, line);
}

void note_cause(const char *format, ...) {
    char cause[CAUSE_LENGTH];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    note(add_cause, cause);
}

static struct counters *trees_counters(void) {
    const char *token = secure_getenv("UNSPIN_STATS");
    if (!token || strlen(token) <= sizeof unpublished.token) return NULL;
    int file = open(token + sizeof unpublished.token, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (file < 0) return NULL;
    struct counters *tree = MAP_FAILED;
    char last_byte;
    if (pread(file, &last_byte, 1, sizeof *tree - 1) == 1)
        tree = mmap(NULL, sizeof *tree, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (tree == MAP_FAILED) return NULL;
    if (!memcmp(tree->format, FORMAT, sizeof FORMAT) && !memcmp(tree->token, token, sizeof tree->token)) return tree;
    munmap(tree, sizeof *tree);
    return NULL;
}

static void start_afresh(void) {
    struct counters *parents = atomic_exchange(&state.own, NULL);
    if (parents == &unpublished) {
        memset(parents->owned, 0, sizeof parents->owned);
        memset(parents->shared, 0, sizeof parents->shared);
    } else if (parents) {
        segment_detach(parents, sizeof *parents);
    }
    memset(state.owners, 0, sizeof state.owners);
    state.has_started_a_region = false;
}

static void begin(void) {
    static _Atomic bool has_begun;
    if (atomic_exchange(&has_begun, true)) return;
    pthread_atfork(NULL, NULL, start_afresh);
    state.filter_is_trusted = is_switched_on("UNSPIN_SHARED_METRICS");
    state.is_on = !is_switched_on("UNSPIN_NO_METRICS");
}

void stats_attach(void) {
    begin();
    if (!state.tree) state.tree = trees_counters();
}

const void *unspin_counters(void) {
    begin();
    return own_counters();
}

unsigned long unspin_regions(void) {
    const struct counters *own = state.own;
    unsigned long regions = 0;
    for (unsigned lane = 0; own && lane < LANES; lane++)
        regions += own->owned[lane][COUNT_REGIONS] + own->shared[lane][COUNT_REGIONS];
    return regions;
}
