#include "pools/numba.h"
#include "wait/mutex.h"

#include <pthread.h>

typedef void kernel_function(char **arrays, size_t *dimensions, size_t *steps, void *data);

static struct workqueue theirs;
// Callers have let go of the GIL by the time that they wait for this.
static mutex turn;
static kernel_function *running_kernel; // written by the holder of `turn`
static THREAD_LOCAL bool is_in_kernel;
// In a forked child the next call of any of the three starts new threads, and two must not both do that.
static _Atomic bool needs_restart;
static mutex restarting; // not `turn`, since a caller of the other two may hold the GIL that a kernel needs

static void run_kernel(char **arrays, size_t *dimensions, size_t *steps, void *data) {
    is_in_kernel = true;
    running_kernel(arrays, dimensions, steps, data);
    is_in_kernel = false;
}

static void restart_after_fork(void) {
    if (likely(!needs_restart)) return;
    mutex_lock(&restarting, NULL);
    theirs.get_num_threads();
    needs_restart = false;
    mutex_unlock(&restarting);
}

static void parallel_for(void *kernel, char **arrays, size_t *dimensions, size_t *steps, void *data, size_t inner_rank,
                         size_t array_count, int threads) {
    // A nested kernel's turn would never come, so numba gets to refuse it in its own words.
    if (unlikely(is_in_kernel)) {
        theirs.parallel_for(kernel, arrays, dimensions, steps, data, inner_rank, array_count, threads);
        return;
    }
    restart_after_fork();
    mutex_lock(&turn, NULL);
    running_kernel = (kernel_function *)kernel;
    theirs.parallel_for((void *)run_kernel, arrays, dimensions, steps, data, inner_rank, array_count, threads);
    mutex_unlock(&turn);
}

// Compiled code reads a whole register.
static intptr_t get_num_threads(void) {
    restart_after_fork();
    return theirs.get_num_threads();
}

static void set_num_threads(int threads) {
    restart_after_fork();
    theirs.set_num_threads(threads);
}

static void after_fork(void) {
    turn = restarting = MUTEX_FREE;
    is_in_kernel = false;
    needs_restart = true;
}

void unspin_guard_workqueue(struct workqueue *functions) {
    if (theirs.parallel_for) return;
    theirs = *functions;
    *functions = (struct workqueue){parallel_for, (int (*)(void))(void *)get_num_threads, set_num_threads};
    pthread_atfork(NULL, NULL, after_fork);
}
