// The omp_* functions whose answer depends on the team, with their Fortran names.
#include "gomp/dispatch.h"

// A process with no runtime at all gets the answer for serial code.
#define QUERY_NAMED(name, version, answer, serial_answer)                                                              \
    ENTRY(name, version, int, void) {                                                                                  \
        const struct member *member = MEMBER(name);                                                                    \
        if (likely(member)) return answer;                                                                             \
        const struct target *target = TARGET(name);                                                                    \
        return target ? FUNCTION_OF(target, name)() : serial_answer;                                                   \
    }
#define QUERY(name, version, answer, serial_answer)                                                                    \
    QUERY_NAMED(name, version, answer, serial_answer) QUERY_NAMED(name##_, version, answer, serial_answer)

static int allows_nesting(const struct plan *plan) {
    const struct host *host = host_of(plan->front);
    int nesting = host->get_nesting();
    return host->nesting_is_flag ? nesting : nesting > 1 && nesting > (int)plan->active_level;
}

#define PLAN (&member->team->plan)

QUERY(omp_get_thread_num, "OMP_1.0", member->id, 0)
QUERY(omp_get_num_threads, "OMP_1.0", member->job.size, 1)
QUERY(omp_in_parallel, "OMP_1.0", PLAN->active_level > 0, 0)
QUERY(omp_get_nested, "OMP_1.0", allows_nesting(PLAN), 0)
QUERY(omp_get_level, "OMP_3.0", PLAN->level, 0)
QUERY(omp_get_active_level, "OMP_3.0", PLAN->active_level, 0)
QUERY(omp_in_final, "OMP_3.1", member->tasks.running->final, 0)
QUERY(omp_in_explicit_task, "OMP_5.2", member->tasks.running != &member->tasks.implicit, 0)
QUERY(omp_get_proc_bind, "OMP_4.0", PLAN->inner_binding, 0)
QUERY(omp_get_place_num, "OMP_4.5", PLAN->binding ? member->placement.place : -1, -1)
QUERY(omp_get_partition_num_places, "OMP_4.5", PLAN->binding ? member->placement.partition_length : 0, 0)

#define LEVEL_QUERY_NAMED(name, type, level, wants_size)                                                               \
    ENTRY(name, "OMP_3.0", int, type argument) {                                                                       \
        const struct member *member = MEMBER(name);                                                                    \
        return member ? member_ancestry(member, level, wants_size) : THEIRS(name)(argument);                           \
    }
#define LEVEL_QUERY(name, wants_size)                                                                                  \
    LEVEL_QUERY_NAMED(name, int, argument, wants_size)                                                                 \
    LEVEL_QUERY_NAMED(name##_, const int32_t *, *argument, wants_size)                                                 \
    LEVEL_QUERY_NAMED(name##_8_, const int64_t *, *argument, wants_size)

LEVEL_QUERY(omp_get_ancestor_thread_num, false)
LEVEL_QUERY(omp_get_team_size, true)

#define PARTITION_QUERY(name, type)                                                                                    \
    ENTRY(name, "OMP_4.5", void, type *places) {                                                                       \
        const struct member *member = MEMBER(name);                                                                    \
        if (!member) THEIRS(name)(places);                                                                             \
        for (int i = 0; member && PLAN->binding && i < member->placement.partition_length; i++)                        \
            places[i] = member->placement.partition_start + i;                                                         \
    }

PARTITION_QUERY(omp_get_partition_place_nums, int)
PARTITION_QUERY(omp_get_partition_place_nums_, int32_t)
PARTITION_QUERY(omp_get_partition_place_nums_8_, int64_t)
