/* Starts a target with nowait as clang does when it has a device to build for. The runtime gives it a thread of its own. */
#include "../../runtime/programs/check.h"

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

int main(void) {
    int apart = 0;
    for (int size = 1; size <= 3; size += 2) {
#pragma omp parallel num_threads(size)
        {
            int own = __kmpc_global_thread_num(NULL), targets = own;
            struct task *task = __kmpc_omp_target_task_alloc(NULL, own, 1, sizeof *task, sizeof(int *), note_thread, -1);
            *task->shared = &targets;
            __kmpc_omp_task(NULL, own, task);
#pragma omp taskwait
            if (targets != own) count(&apart);
        }
    }
    printf("%d ran apart\n", apart);
}
