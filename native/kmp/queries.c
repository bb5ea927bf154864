// The omp_* functions whose answer depends on the team, with their Fortran names.
#include "kmp/runtime.h"

#define PLAN (&member->team->plan)
#define QUERY(name, answer) WITHOUT_ARGUMENTS(name, int, answer) WITHOUT_ARGUMENTS(name##_, int, answer)
#define LEVEL_QUERY(name, wants_size)                                                                                  \
    IN_TEAM(name, int, (int level), (level), member_ancestry(member, level, wants_size))                               \
    IN_TEAM(name##_, int, (const int *level), (level), member_ancestry(member, *level, wants_size))

// clang-format off
QUERY(omp_get_thread_num, member->id)
QUERY(omp_get_num_threads, member->job.size)
QUERY(omp_in_parallel, PLAN->active_level > 0)
QUERY(omp_get_level, PLAN->level)
QUERY(omp_get_active_level, PLAN->active_level)
QUERY(omp_in_final, member->tasks.running->final)
LEVEL_QUERY(omp_get_ancestor_thread_num, false)
LEVEL_QUERY(omp_get_team_size, true)
// clang-format on
