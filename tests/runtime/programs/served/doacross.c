/* Iterations that wait for earlier ones. The teams are small, since libgomp's members spin through such waits. */
#include "../check.h"

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define ROWS 11

unsigned long long rows = ROWS; /* a variable, or gcc would use the signed entry points */
static long cells[ROWS][4], tally;
static int owners[ROWS];

/* Each cell needs the one above it and the one to its left. */
#define WAVEFRONT(type, clauses, also)                                                                                 \
    PRAGMA(omp for ordered(2) clauses)                                                                                 \
    for (type i = 1; i < (type)rows; i++)                                                                              \
        for (type j = 1; j < 4; j++) {                                                                                 \
            PRAGMA(omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1))                                        \
            if (i == 1 && j == 2) usleep(1500); /* long enough for the others to fall asleep */                        \
            cells[i][j] = (3 * cells[i - 1][j] + cells[i][j - 1] + i) % 10007;                                         \
            owners[i] = omp_get_thread_num();                                                                          \
            also;                                                                                                      \
            PRAGMA(omp ordered depend(source))                                                                         \
        }

static void check_cells(bool prints_owners) {
#pragma omp single
    {
        for (int i = 1; i < ROWS; i++)
            for (int j = 1; j < 4; j++) CHECK(cells[i][j] == (3 * cells[i - 1][j] + cells[i][j - 1] + i) % 10007);
        for (int i = 1; prints_owners && i < ROWS; i++) printf("%d ", owners[i]);
        printf("%ld %ld\n", cells[ROWS - 1][3], tally);
        memset(cells, 0, sizeof cells);
    }
}

#define SCHEDULES(type)                                                                                                \
    WAVEFRONT(type, schedule(static), ) check_cells(true);                                                             \
    WAVEFRONT(type, schedule(static, 2), ) check_cells(true);                                                          \
    WAVEFRONT(type, schedule(dynamic, 3), ) check_cells(false);                                                        \
    WAVEFRONT(type, schedule(guided), ) check_cells(false);                                                            \
    WAVEFRONT(type, schedule(runtime), ) check_cells(false);                                                           \
    WAVEFRONT(type, schedule(dynamic) reduction(task, + : tally), tally++) check_cells(false);

/* More indices than any processor passes in registers. */
static void deep_nest(void) {
    static int steps[6][2];
#define ONCE(index) for (int index = 0; index < 1; index++)
#pragma omp for ordered(10) schedule(static, 1)
    for (int i = 1; i < 6; i++)
        ONCE(a) ONCE(b) ONCE(c) ONCE(d) ONCE(e) ONCE(f) ONCE(g) ONCE(h) for (int last = 0; last < 2; last++) {
#pragma omp ordered depend(sink : i - 1, a, b, c, d, e, f, g, h, last)
            if (last) usleep(300);
            steps[i][last] = steps[i - 1][last] + 1;
#pragma omp ordered depend(source)
        }
    CHECK(steps[5][0] == 5 && steps[5][1] == 5);
}

static void every_form(void) {
    SCHEDULES(long)
    SCHEDULES(unsigned long long)
    deep_nest();
}

int main(int argc, char **argv) {
    omp_set_schedule(omp_sched_guided, 2);
#pragma omp parallel num_threads(omp_get_max_threads() < 4 ? omp_get_max_threads() : 4)
    every_form();
    if (argc == 1) every_form(); /* outside a region these are libgomp's */
}
