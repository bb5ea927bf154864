#include "openblas/calls.h"
#include "libraries/openblas_jobs.h"
#include "openblas/buffers.h"
#include "openblas/forks.h"

#include <pthread.h>

static _Atomic bool is_stopped[MOST_COPIES];

// After a fork, all the waiting callers find the pool gone. A second start would free buffers that workers are using.
static void restart_pool(size_t copy) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&starting);
    if (is_stopped[copy]) pool_function(&copies[copy], STARTS_POOL)(0, 0, 0, 0, 0, 0);
    is_stopped[copy] = false;
    pthread_mutex_unlock(&starting);
}

// As in the first round, whichever worker gets a job will then use its own.
static void drop_stale_buffers(long count, const struct job *first) {
    for (struct job *job = second_job(count, first); job; job = second_job(--count, job))
        if (has_stale_buffer(job, first)) job->buffer_b = NULL;
}

long on_openblas_entry(long a, long b, long c, long d, long e, long f, const struct detour *detour) {
    if (detour->role == TAKES_BUFFER) return take_buffer(a, detour);
    if (detour->role == RETURNS_BUFFER) return return_buffer(a, detour);
    if (detour->role == STOPS_POOL) {
        hold_calls_if_forking(detour->copy);
        is_stopped[detour->copy] = true;
        return detour->original(a, b, c, d, e, f);
    }
    const struct job *first = (struct job *)b, *second = detour->role == RUNS_JOBS ? second_job(a, first) : NULL;
    if (second) drop_stale_buffers(a, first);
    struct call call;
    begin_call(&call, detour->copy, second && is_level_3(second, first));
    if (is_stopped[detour->copy] && pool_function(&copies[detour->copy], STARTS_POOL)) restart_pool(detour->copy);
    bool starts_team = detour->role == RUNS_JOBS && !copies[detour->copy].has_own_pool;
    long result = starts_team ? run_jobs_in_turn(a, b, detour) : detour->original(a, b, c, d, e, f);
    end_call(&call);
    return result;
}
