// The program's own copy of libgomp. It keeps the settings, since programs and threadpoolctl change them there.
#pragma once

#include "loader/loader.h"
#include "team/front.h"

#define MAX_LISTED_LEVELS 16

// A variable such as OMP_NUM_THREADS=4,2, which has a value for each level of nesting.
struct level_list {
    unsigned length;
    int values[MAX_LISTED_LEVELS];
};

struct host {
    struct front front;   // its unbound CPUs are those of the thread that loaded it, before it could bind that thread
    bool understood;      // false for other runtimes, and for settings that we do not reproduce
    bool nesting_is_flag; // before gcc 11; since then, the setting is the limit on active levels

    int (*get_max_threads)(void), (*get_dynamic)(void), (*get_nesting)(void), (*get_max_active_levels)(void);
    void (*set_num_threads)(int), (*set_dynamic)(int), (*set_nesting)(int);
    void (*get_schedule)(int *, int *), (*set_schedule)(int, int);
    int (*get_level)(void), (*get_thread_limit)(void), (*get_num_procs)(void), (*get_proc_bind)(void);
    // Null before gcc 6.
    int (*get_num_places)(void), (*get_place_num_procs)(int);
    void (*get_place_proc_ids)(int, int *);
    int (*get_max_task_priority)(void);
    // Null before gcc 9.
    size_t (*get_affinity_format)(char *, size_t);
    // Null before gcc 11.
    uintptr_t (*get_default_allocator)(void);
    void (*set_default_allocator)(uintptr_t);

    // From the environment as this copy read it.
    struct level_list threads_by_level, binding_by_level;
};

// Call before the provider's constructors run.
void host_init(struct host *host, const struct provider *provider);

static inline const struct host *host_of(const struct front *front) { return (const struct host *)front; }

static inline void host_read_settings(const struct host *host, struct settings *settings) {
    settings->threads = host->get_max_threads();
    settings->dynamic = host->get_dynamic();
    settings->nesting = host->get_nesting();
    host->get_schedule(&settings->schedule, &settings->chunk);
}

static inline int value_at_level(const struct level_list *list, unsigned level, int otherwise) {
    return level < list->length ? list->values[level] : otherwise;
}
