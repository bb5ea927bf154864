// The omp_* functions whose answer depends on the team, with their Fortran names.
#include "kmp/runtime.h"
#include "openmp/affinity_format.h"

#include <stdlib.h>

#define PLAN (&member->team->plan)
#define QUERY(name, answer) WITHOUT_ARGUMENTS(name, int, answer) WITHOUT_ARGUMENTS(name##_, int, answer)
#define LEVEL_QUERY(name, wants_size)                                                                                  \
    IN_TEAM(name, int, (int level), (level), member_ancestry(member, level, wants_size))                               \
    IN_TEAM(name##_, int, (const int *level), (level), member_ancestry(member, *level, wants_size))

// Where our team is not bound, the runtime's own answer holds.
#define PLACE_QUERY_NAMED(name, answer) WITHOUT_ARGUMENTS(name, int, PLAN->binding ? (int)(answer) : KMP_THEIRS(name)())
#define PLACE_QUERY(name, answer) PLACE_QUERY_NAMED(name, answer) PLACE_QUERY_NAMED(name##_, answer)

// Of a partition that wraps around, the runtime lists the places between its two ends instead. We list its own.
static void list_partition(const struct member *member, int *places) {
    for (int i = 0; i < member->placement.partition_length; i++)
        places[i] = (member->placement.partition_start + i) % kmp_of(member)->places.count();
}

#define PARTITION_QUERY(name)                                                                                          \
    IN_TEAM(name, void, (int *places), (places),                                                                       \
            PLAN->binding ? list_partition(member, places) : KMP_THEIRS(name)(places))

// Null outside our teams.
static char *fill_in(const struct kmp_runtime *kmp, const char *format) {
    struct affinity_facts facts = {kmp_member(kmp), &kmp->places,
                                   image_find(&kmp->provider->image, "ompc_get_affinity_format", NULL),
                                   .shortest_range = 3, .allows_idle_flags = true};
    return facts.member ? fill_in_affinity(&facts, format, format ? strlen(format) : 0) : NULL;
}

KMP_ENTRY(ompc_capture_affinity, size_t, char *buffer, size_t size, const char *format) {
    struct kmp_runtime *kmp = kmp_called();
    char *filled = fill_in(kmp, format);
    size_t length = KMP_THEIRS(ompc_capture_affinity)(buffer, size, filled ? filled : format);
    free(filled);
    return length;
}

KMP_ENTRY(ompc_display_affinity, void, const char *format) {
    struct kmp_runtime *kmp = kmp_called();
    char *filled = fill_in(kmp, format);
    KMP_THEIRS(ompc_display_affinity)(filled ? filled : format);
    free(filled);
}

// clang-format off
QUERY(omp_get_thread_num, member->id)
QUERY(omp_get_num_threads, member->job.size)
QUERY(omp_in_parallel, PLAN->active_level > 0)
QUERY(omp_get_level, PLAN->level)
QUERY(omp_get_active_level, PLAN->active_level)
QUERY(omp_in_final, member->tasks.running->final)
QUERY(omp_in_explicit_task, member->tasks.running != &member->tasks.implicit)
PLACE_QUERY(omp_get_proc_bind, PLAN->inner_binding)
PLACE_QUERY(omp_get_place_num, member->placement.place)
PLACE_QUERY(omp_get_partition_num_places, member->placement.partition_length)
PARTITION_QUERY(omp_get_partition_place_nums)
PARTITION_QUERY(omp_get_partition_place_nums_)
LEVEL_QUERY(omp_get_ancestor_thread_num, false)
LEVEL_QUERY(omp_get_team_size, true)
IN_TEAM(ompc_get_ancestor_thread_num, int, (int level), (level), member_ancestry(member, level, false))
IN_TEAM(ompc_get_team_size, int, (int level), (level), member_ancestry(member, level, true))
// clang-format on
