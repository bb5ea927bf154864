// The program's own copy of libgomp. It keeps the settings, since programs and threadpoolctl change them there.
#pragma once

#include "loader/loader.h"

#define MAX_LISTED_LEVELS 16

// What OpenMP keeps for each task, and a program can change.
struct settings {
    int threads, dynamic, schedule, chunk;
    int nesting; // the limit on active levels, or before gcc 11 a flag
};

// A variable such as OMP_NUM_THREADS=4,2, which has a value for each level of nesting.
struct level_list {
    unsigned length;
    int values[MAX_LISTED_LEVELS];
};

struct host {
    unsigned number; // in load order
    bool understood; // false for other runtimes, and for settings that we do not reproduce
    bool nesting_is_flag;

    int (*get_max_threads)(void), (*get_dynamic)(void), (*get_nesting)(void), (*get_max_active_levels)(void);
    void (*set_num_threads)(int), (*set_dynamic)(int), (*set_nesting)(int);
    void (*get_schedule)(int *, int *), (*set_schedule)(int, int);
    int (*get_level)(void), (*get_thread_limit)(void), (*get_num_procs)(void), (*get_proc_bind)(void);
    // Null before gcc 6.
    int (*get_num_places)(void), (*get_place_num_procs)(int);
    void (*get_place_proc_ids)(int, int *);

    // From the environment as this copy read it.
    struct level_list threads_by_level, binding_by_level;
    size_t stack_size; // 0 for the default
    uint64_t spin_ns;

    cpu_mask unbound_cpus; // the affinity of the thread that loaded it, before it could bind that thread
};

// Call before the provider's constructors run.
void host_init(struct host *host, const struct provider *provider);

static inline struct settings read_settings(const struct host *host) {
    struct settings settings = {
        .threads = host->get_max_threads(), .dynamic = host->get_dynamic(), .nesting = host->get_nesting()};
    host->get_schedule(&settings.schedule, &settings.chunk);
    return settings;
}

// Gives the calling thread these settings.
void apply_settings(const struct host *host, const struct settings *wanted);

static inline int value_at_level(const struct level_list *list, unsigned level, int otherwise) {
    return level < list->length ? list->values[level] : otherwise;
}
