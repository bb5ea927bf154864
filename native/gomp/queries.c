// libgomp's rules for the omp_* functions whose answer depends on the team.
#include "gomp/serve.h"

#define SERVE_QUERY(name, version, answer, serial_answer)                                                              \
    ENTRY(name, version, int, void) {                                                                                  \
        const struct member *member = MEMBER(name);                                                                    \
        if (likely(member)) return answer;                                                                             \
        const struct target *target = TARGET(name);                                                                    \
        return target ? FUNCTION_OF(target, name)() : serial_answer;                                                   \
    }

#define IF_UNBOUND(name, arguments, answer) (answer)

static int place_in_partition(const struct member *member, int index) {
    return member->placement.partition_start + index;
}

#include "gcc/entries/queries.h"

static int allows_nesting(const struct plan *plan) {
    const struct host *host = host_of(plan->front);
    int nesting = host->get_nesting();
    return host->nesting_is_flag ? nesting : nesting > 1 && nesting > (int)plan->active_level;
}

QUERY(omp_get_nested, "OMP_1.0", allows_nesting(PLAN), 0)
// For Fortran with 64-bit integers.
LEVEL_QUERY(omp_get_ancestor_thread_num_8_, const int64_t *, *argument, false)
LEVEL_QUERY(omp_get_team_size_8_, const int64_t *, *argument, true)
PARTITION_QUERY(omp_get_partition_place_nums_8_, int64_t)
