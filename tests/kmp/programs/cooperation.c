/* Doacross loops, taskloops, task reductions and events, in the forms that LLVM's runtime has for both compilers. */
#include "../../runtime/programs/check.h"

#define SIDE 24

static unsigned grid[SIDE][SIDE];

static void fill(int row, int column) {
    grid[row][column] = 1 + (row ? 3 * grid[row - 1][column] : 0) + (column ? grid[row][column - 1] : 0);
}

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define WAVEFRONT(...)                                                                                                 \
    PRAGMA(omp for ordered(2) nowait __VA_ARGS__)                                                                      \
    for (int row = 0; row < SIDE; row++)                                                                               \
        for (int column = 0; column < SIDE; column++) {                                                                \
            PRAGMA(omp ordered depend(sink : row - 1, column) depend(sink : row, column - 1))                          \
            fill(row, column);                                                                                         \
            PRAGMA(omp ordered depend(source))                                                                         \
        }                                                                                                              \
    PRAGMA(omp barrier)                                                                                                \
    PRAGMA(omp single)                                                                                                 \
    printf("%u\n", grid[SIDE - 1][SIDE - 1]), memset(grid, 0, sizeof grid);

static void doacross(void) {
#pragma omp parallel
    {
        WAVEFRONT(schedule(static))
        WAVEFRONT(schedule(dynamic, 2))
        WAVEFRONT(schedule(guided))
        WAVEFRONT(schedule(runtime))
    }
}

/* What follows an ordered block overlaps the next iteration's, as when input is read in order and then worked on. */
static void work_after_ordered(int chunk) {
    int entered[13] = {[12] = 1};
#pragma omp parallel for ordered schedule(dynamic, chunk) num_threads(3)
    for (int i = 0; i < 12; i++) {
#pragma omp ordered
        {
            CHECK(i == 0 || is_raised(&entered[i - 1]));
            raise_flag(&entered[i]);
        }
        if ((i + 1) % chunk == 0) await_flag(&entered[i + 1]);
    }
}

static void task_reductions(void) {
    long sum = 1, product = 1, parts[3] = {0};
#pragma omp parallel
#pragma omp single
    {
#pragma omp taskgroup task_reduction(+ : sum, parts) task_reduction(* : product)
        for (int i = 1; i < 12; i++) {
#pragma omp task in_reduction(+ : sum, parts) in_reduction(* : product)
            sum += i, product *= i, parts[i % 3]++;
        }
#pragma omp taskloop reduction(+ : sum)
        for (int i = 0; i < 1000; i++) sum += i;
    }
#pragma omp parallel reduction(task, + : sum)
    {
#pragma omp task in_reduction(+ : sum)
        sum += 7;
    }
#pragma omp parallel
    for (int round = 0; round < 5; round++) {
#pragma omp for reduction(task, + : sum) schedule(dynamic)
        for (int i = 0; i < 9; i++) {
#pragma omp task in_reduction(+ : sum)
            {
                sum += 100;
#pragma omp task in_reduction(+ : sum)
                sum += 1000;
            }
        }
    }
    printf("%ld %ld %ld %ld %ld\n", sum, product, parts[0], parts[1], parts[2]);
}

/* Prints where each task of a taskloop begins. */
#define CUTS(...)                                                                                                      \
    do {                                                                                                               \
        char marks[101] = "";                                                                                          \
        int done = 0;                                                                                                  \
        PRAGMA(omp taskloop firstprivate(done) shared(marks) __VA_ARGS__)                                              \
        for (int i = 0; i < 100; i++) marks[i] = done++ ? '.' : '|';                                                   \
        puts(marks);                                                                                                   \
    } while (0)

static void taskloops(void) {
#pragma omp parallel
#pragma omp single
    {
        CUTS();
        CUTS(grainsize(7));
        CUTS(num_tasks(9));
    }
}

#ifdef __clang__
static void *fulfil(void *event) {
    omp_fulfill_event((omp_event_handle_t)event);
    return NULL;
}

/* Stock LLVM 14 cannot have events in a team of one. */
static void events(void) {
#pragma omp parallel num_threads(3)
    for (int round = 0; round < 20; round++) {
        int stage = 0;
        omp_event_handle_t event;
#pragma omp task detach(event) depend(out : stage) shared(stage)
        count(&stage);
#pragma omp task depend(in : stage) shared(stage)
        CHECK(count(&stage) == 2);
        count(&stage);
        pthread_join(start_thread(fulfil, (void *)event), NULL);
#pragma omp taskwait
        CHECK(stage == 3);
    }
}

/* The creator gets as far as fulfilling the event, however many tasks wait for it, and from inside a final task. */
static void events_that_the_creator_owes(void) {
    int done = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        omp_event_handle_t event;
#pragma omp task detach(event) depend(out : done)
        count(&done);
        for (int i = 0; i < 1000; i++) {
#pragma omp task depend(in : done)
            count(&done);
        }
        omp_fulfill_event(event);
#pragma omp task final(true)
        {
            int has_run = 0;
            omp_event_handle_t inner;
#pragma omp task detach(inner) shared(has_run)
            count(&has_run);
            CHECK(has_run);
            omp_fulfill_event(inner);
        }
    }
    CHECK(done == 1001);
}
#endif

int main(void) {
    doacross();
    work_after_ordered(1);
    work_after_ordered(3);
    task_reductions();
    taskloops();
#ifdef __clang__
    events();
    events_that_the_creator_owes();
#endif
}
