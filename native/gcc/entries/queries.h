// The omp_* functions whose answer depends on the team, with their Fortran names. The front's rules are the function
// declared below, and two macros:
//
//   SERVE_QUERY(name, version, answer, serial_answer)   As SERVE. A process with no runtime gets `serial_answer`.
//   IF_UNBOUND(name, arguments, answer)                 In a team that has no places: `answer`, or the runtime's own.
#include "gcc/entries/serve.h"
#include "team/team.h"

static int place_in_partition(const struct member *member, int index);

#define PLAN (&member->team->plan)
#define QUERY(name, ...) SERVE_QUERY(name, __VA_ARGS__) SERVE_QUERY(name##_, __VA_ARGS__)

#define PLACE_QUERY_NAMED(name, version, answer, unbound_answer, serial_answer)                                        \
    SERVE_QUERY(name, version, PLAN->binding ? (int)(answer) : (int)IF_UNBOUND(name, (), unbound_answer), serial_answer)
#define PLACE_QUERY(name, ...) PLACE_QUERY_NAMED(name, __VA_ARGS__) PLACE_QUERY_NAMED(name##_, __VA_ARGS__)

#define LEVEL_QUERY(name, type, level, wants_size)                                                                     \
    SERVE(name, "OMP_3.0", int, (type argument), (argument), member_ancestry(member, level, wants_size))

#define PARTITION_QUERY(name, type)                                                                                    \
    static void list_for_##name(const struct member *member, type *places) {                                           \
        for (int i = 0; i < member->placement.partition_length; i++) places[i] = place_in_partition(member, i);        \
    }                                                                                                                  \
    SERVE(name, "OMP_4.5", void, (type * places), (places),                                                            \
          PLAN->binding ? list_for_##name(member, places) : (void)IF_UNBOUND(name, (places), 0))

// clang-format off
QUERY(omp_get_thread_num, "OMP_1.0", member->id, 0)
QUERY(omp_get_num_threads, "OMP_1.0", member->job.size, 1)
QUERY(omp_in_parallel, "OMP_1.0", PLAN->active_level > 0, 0)
QUERY(omp_get_level, "OMP_3.0", PLAN->level, 0)
QUERY(omp_get_active_level, "OMP_3.0", PLAN->active_level, 0)
QUERY(omp_in_final, "OMP_3.1", member->tasks.running->final, 0)
QUERY(omp_in_explicit_task, "OMP_5.2", member->tasks.running != &member->tasks.implicit, 0)
PLACE_QUERY(omp_get_proc_bind, "OMP_4.0", PLAN->inner_binding, PLAN->inner_binding, 0)
PLACE_QUERY(omp_get_place_num, "OMP_4.5", member->placement.place, -1, -1)
PLACE_QUERY(omp_get_partition_num_places, "OMP_4.5", member->placement.partition_length, 0, 0)
PARTITION_QUERY(omp_get_partition_place_nums, int)
PARTITION_QUERY(omp_get_partition_place_nums_, int32_t)
LEVEL_QUERY(omp_get_ancestor_thread_num, int, argument, false)
LEVEL_QUERY(omp_get_ancestor_thread_num_, const int32_t *, *argument, false)
LEVEL_QUERY(omp_get_team_size, int, argument, true)
LEVEL_QUERY(omp_get_team_size_, const int32_t *, *argument, true)
// clang-format on
