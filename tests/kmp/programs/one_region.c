#include "../../runtime/programs/check.h"

#ifdef WITH_TOOL
#define PARALLEL_BEGIN 3

static void on_region(void *task, void *frame, void *region, unsigned size, int flags, const char *origin) {
    extern const char __ehdr_start[], etext[];
    printf("a region of %u from %s\n", size, origin > __ehdr_start && origin < etext ? "the program" : "elsewhere");
}

static int start(void *(*lookup)(const char *), int device, void *data) {
    ((int (*)(int, void *))lookup("ompt_set_callback"))(PARALLEL_BEGIN, on_region);
    return 1;
}

static void finish(void *data) {}

void *ompt_start_tool(unsigned version, const char *runtime) {
    static void *tool[] = {start, finish, NULL};
    return tool;
}
#endif

int main(int argument_count, char **arguments) {
    int a = 1, b = 2, c = 3, d = 4, e = 5;
#ifdef WITH_TEAMS
#pragma omp teams num_teams(2) thread_limit(2)
#pragma omp parallel
    __atomic_fetch_add(&a, 10 * omp_get_team_num() + omp_get_thread_num(), __ATOMIC_RELAXED);
#endif
#ifdef WITH_PAUSES
    for (omp_pause_resource_t kind = omp_pause_soft; kind <= omp_pause_hard; kind++) {
        check_team_of(3);
        CHECK(omp_pause_resource_all(kind) == 0);
    }
#endif
#pragma omp parallel num_threads(1 + 2 * !omp_get_dynamic()) if (argument_count == 1)
#pragma omp single
    printf("%d %d %d %d %d %d\n", omp_get_num_threads(), a, b, c, d, e);
}
