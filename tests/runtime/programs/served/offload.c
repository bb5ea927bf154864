/* With no device, target regions run on the host, each as if it were a new program. */
#include "../check.h"

static void in_leagues(void) {
    int values[100], seen[2][2] = {{0}};
#pragma omp target data map(from : values)
    {
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(2)
        for (int i = 0; i < 100; i++) values[i] = i;
#pragma omp target update from(values)
    }
#pragma omp target teams num_teams(2) thread_limit(2) map(seen)
#pragma omp parallel num_threads(3)
    seen[omp_get_team_num()][omp_get_thread_num()] = 10 * omp_get_num_teams() + omp_get_num_threads();
    printf("%d, leagues %d %d %d %d\n", values[99], seen[0][0], seen[0][1], seen[1][0], seen[1][1]);
}

static void inside_a_team(void) {
    int levels = 0;
#pragma omp parallel num_threads(3)
    {
        int level, size;
#pragma omp target map(from : level, size)
        {
            level = omp_get_level();
#pragma omp parallel num_threads(2)
#pragma omp single
            size = omp_get_num_threads();
        }
        __atomic_fetch_add(&levels, 10 * size + level, __ATOMIC_RELAXED);
    }
    printf("levels %d\n", levels);
}

static void among_tasks(void) {
    int value = 0, may_start = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
    {
        struct {
            int numbers[40];
        } steps = {{1, 2}};
#pragma omp task depend(out : value)
        {
            await_flag(&may_start);
            value = 5;
        }
#pragma omp target enter data map(to : value) depend(inout : value) nowait
#pragma omp target map(value) firstprivate(steps) depend(inout : value) nowait
        value = value * 10 + steps.numbers[1];
        steps.numbers[1] = 7;
        raise_flag(&may_start);
#pragma omp target update from(value) depend(inout : value)
        printf("value %d\n", value);
#pragma omp target exit data map(release : value)
    }
}

static void with_the_callers_device(void) {
    int devices = 0, before = omp_get_default_device();
    omp_set_default_device(7);
#pragma omp parallel num_threads(3) reduction(+ : devices)
    devices += omp_get_default_device();
    omp_set_default_device(before);
    printf("devices %d\n", devices);
}

/* With OMP_CANCELLATION=true too, a target that is not deferred runs. */
static void in_a_cancelled_group(void) {
    int value = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskgroup
    {
#pragma omp task if (0)
        {
#pragma omp cancel taskgroup
        }
#pragma omp target map(value)
        value = 1;
    }
    CHECK(value == 1);
}

/* As gcc called it before version 6. */
void GOMP_target(int, void (*)(void *), const void *, size_t, void **, size_t *, unsigned char *);

static void check_level(void *unused) { CHECK(omp_get_level() == 0); }

int main(void) {
    check_team_of(3);
    in_leagues();
    inside_a_team();
    among_tasks();
    in_a_cancelled_group();
    with_the_callers_device();
#pragma omp parallel num_threads(2)
    GOMP_target(-1, check_level, NULL, 0, NULL, NULL, NULL);
}
