// The program's own copy of libgomp. It keeps the settings, since programs and threadpoolctl change them there.
#pragma once

#include "loader/loader.h"
#include "openmp/inheritance.h"
#include "openmp/places.h"
#include "openmp/variables.h"
#include "team/front.h"

struct host {
    struct front front;   // its unbound CPUs are those of the thread that loaded it, before it could bind that thread
    bool understood;      // false for other runtimes, and for settings that we do not reproduce
    bool nesting_is_flag; // before gcc 11; since then, the setting is the limit on active levels

    int (*get_max_threads)(void), (*get_dynamic)(void), (*get_nesting)(void), (*get_max_active_levels)(void);
    void (*set_num_threads)(int), (*set_dynamic)(int), (*set_nesting)(int);
    void (*get_schedule)(int *, int *), (*set_schedule)(int, int);
    int (*get_level)(void), (*get_thread_limit)(void), (*get_num_procs)(void), (*get_proc_bind)(void);
    int (*get_cancellation)(void); // null before gcc 4.9
    // Null before gcc 6.
    struct places places;
    int (*get_max_task_priority)(void);
    // Null before gcc 9.
    size_t (*get_affinity_format)(char *, size_t), (*capture_affinity)(char *, size_t, const char *);
    struct defaults defaults;

    // From the environment as this copy read it.
    struct level_list threads_by_level, binding_by_level;
    bool displays_affinity;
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
