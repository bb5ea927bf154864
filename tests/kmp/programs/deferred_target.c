/* Starts targets with nowait as clang does when it has a device to build for. The runtime gives each a thread of its
   own. With an argument, it goes on until many targets have found their member asleep, or 2000 have run. */
#include "../../runtime/programs/process.h"

struct task {
    int **shared;
    char rest[56];
};

int __kmpc_global_thread_num(void *), __kmpc_omp_task(void *, int, struct task *);
struct task *__kmpc_omp_target_task_alloc(void *, int, int, size_t, size_t, int (*)(int, struct task *), long);

static int note_thread(int thread, struct task *task) {
    **task->shared = thread;
    return 0;
}

static int note_sleep(int thread, struct task *task) {
    usleep(200);
    **task->shared += state_of_thread(getpid()) == 'S';
    return 0;
}

static void run_target(int (*body)(int, struct task *), int *result) {
    int own = __kmpc_global_thread_num(NULL);
    struct task *task = __kmpc_omp_target_task_alloc(NULL, own, 1, sizeof *task, sizeof(int *), body, -1);
    *task->shared = result;
    __kmpc_omp_task(NULL, own, task);
#pragma omp taskwait
}

static void count_those_apart(void) {
    int apart = 0;
    for (int size = 1; size <= 3; size += 2) {
#pragma omp parallel num_threads(size)
        {
            int own = __kmpc_global_thread_num(NULL), targets = own;
            run_target(note_thread, &targets);
            if (targets != own) count(&apart);
        }
    }
    printf("%d ran apart\n", apart);
}

static void count_sleeps(void) {
    int sleeps = 0;
#pragma omp parallel num_threads(1)
    for (int i = 0; i < 2000 && sleeps < 20; i++) run_target(note_sleep, &sleeps);
    printf("%d found it asleep\n", sleeps);
}

int main(int argument_count, char **arguments) { argument_count > 1 ? count_sleeps() : count_those_apart(); }
