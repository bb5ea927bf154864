/* Settings belong to a task: members and tasks start with a copy of their parent's, and changes never leak back. */
#include "../check.h"

static void describe(const char *who) {
    omp_sched_t kind;
    int chunk;
    omp_get_schedule(&kind, &chunk);
    printf("%s: %d threads, schedule %#x,%d, dynamic %d, nested %d, levels %d\n", who, omp_get_max_threads(), kind,
           chunk, omp_get_dynamic(), omp_get_nested(), omp_get_max_active_levels());
}

static void change(int value) {
    omp_set_num_threads(value);
    omp_set_schedule(omp_sched_guided, value);
    omp_set_nested(value < 7);
}

static void describe_members(const char *who) {
#pragma omp parallel for ordered schedule(static, 1)
    for (int i = 0; i < 3; i++) {
#pragma omp ordered
        describe(who);
    }
}

static void changes_in_members(int size) {
#pragma omp parallel num_threads(size)
    {
        int wanted = 2 + omp_get_thread_num();
        change(wanted);
#pragma omp barrier
        CHECK(omp_get_max_threads() == wanted);
#pragma omp parallel
        CHECK(omp_get_num_threads() == wanted && omp_get_max_threads() == wanted);
        omp_set_dynamic(1);
    }
    describe("caller after its members changed theirs");
    describe_members("next region");
}

static void changes_in_tasks(void) {
#pragma omp parallel num_threads(3)
#pragma omp single
    {
        change(6);
#pragma omp task
        {
            describe("task");
            change(7);
#pragma omp task
            describe("task's task");
#pragma omp taskwait
        }
        change(8);
#pragma omp taskwait
        describe("task's creator");
#pragma omp task if (0)
        change(9);
        describe("after an undeferred task");
    }
#pragma omp task
    change(10);
    describe("after a task outside any region");
}

static void *new_thread(void *unused) {
    describe("new thread");
    describe_members("new thread's member");
    return NULL;
}

int main(void) {
    describe("start");
    changes_in_members(3);
    change(5);
    describe_members("member");
    changes_in_members(3);
    changes_in_members(1);
    changes_in_tasks();
    pthread_join(start_thread(new_thread, NULL), NULL);
    change(3);
    describe_members("member after a second change");
}
