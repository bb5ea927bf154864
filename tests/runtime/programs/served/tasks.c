/* Tasks, and the points at which they must have finished. */
#include "../check.h"

static long fibonacci(int n) {
    if (n < 2) return n;
    long a, b;
#pragma omp task shared(a) final(n < 6) untied
    a = fibonacci(n - 1);
#pragma omp task shared(b) if (n % 3) mergeable priority(n)
    b = fibonacci(n - 2);
#pragma omp taskwait
    return a + b;
}

/* Parents finish before their children. */
static void spawn_tree(int depth, int *nodes) {
    count(nodes);
    for (int i = 0; depth > 0 && i < 3; i++) {
#pragma omp task if (i != 1)
        spawn_tree(depth - 1, nodes);
    }
}

static void finished_at_barriers_and_joins(void) {
    int at_barrier = 0, at_loop_end = 0, at_join = 0, size = omp_get_max_threads();
#pragma omp parallel
    {
        spawn_tree(3, &at_barrier);
#pragma omp barrier
        CHECK(at_barrier == 40 * size);
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 5; i++) spawn_tree(2, &at_loop_end);
        CHECK(at_loop_end == 13 * 5);
        if (omp_get_thread_num() == size - 1) {
            usleep(3000); /* the others have reached the join by now */
            spawn_tree(4, &at_join);
        }
    }
    CHECK(at_join == 121);
}

static void taskgroups_wait_for_descendants(void) {
#pragma omp parallel
    {
        int outer = 0, inner = 0;
#pragma omp taskgroup
        {
            spawn_tree(3, &outer);
#pragma omp taskgroup
            spawn_tree(2, &inner);
            CHECK(inner == 13);
#pragma omp taskyield
        }
        CHECK(outer == 40);
    }
}

static void data_is_copied_at_creation(int length) {
    long sum = 0;
#pragma omp parallel
#pragma omp single
    for (int i = 0; i < 2000; i++) {
        int variable[length];
        _Alignas(128) int aligned = i;
        variable[length - 1] = i;
#pragma omp task firstprivate(variable, aligned)
        {
            int *volatile address = &aligned;
            CHECK((size_t)address % 128 == 0 && omp_get_thread_num() < omp_get_num_threads());
#pragma omp atomic
            sum += variable[length - 1] + aligned;
        }
    }
    printf("sum %ld\n", sum);
}

static void final_tasks(void) {
#pragma omp task final(1)
    {
        int included = 0;
#pragma omp task shared(included)
        included = omp_in_final();
        printf("final %d, its child %d\n", omp_in_final(), included);
#pragma omp parallel num_threads(1)
        printf("its region %d\n", omp_in_final());
    }
#pragma omp taskwait
    CHECK(!omp_in_final());
}

/* A runtime that ran each task at once would hang here, as would one whose idle members took none. */
static void tasks_are_deferred_to_idle_members(void) {
    int created = 0, finished = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
    {
#pragma omp task
        {
            await_flag(&created);
            raise_flag(&finished);
        }
        raise_flag(&created);
        await_flag(&finished);
    }
}

int main(void) {
    printf("outside %ld\n", fibonacci(10));
    final_tasks();
#pragma omp parallel
#pragma omp single
    {
        printf("inside %ld\n", fibonacci(17));
        final_tasks();
    }
    finished_at_barriers_and_joins();
    taskgroups_wait_for_descendants();
    data_is_copied_at_creation(9);
    tasks_are_deferred_to_idle_members();
}
