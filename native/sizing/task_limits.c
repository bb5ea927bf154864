#include "sizing/task_limits.h"
#include "base/cgroup.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

// NumPy's pool, SciPy's, OpenMP's, and as much again for the program's own threads and children.
enum { PARTS_OF_A_LIMIT = 4 };
enum { TRIAL_STACK_BYTES = 256 << 10, NAP_NS = 20 * 1000, MOST_NAPS = 5000 };

static _Atomic bool was_checked, is_out;

static uint64_t users_limit(void) {
    struct rlimit limit;
    return getrlimit(RLIMIT_NPROC, &limit) || limit.rlim_cur == RLIM_INFINITY ? 0 : larger(limit.rlim_cur, 1);
}

uint64_t task_limit(void) {
    // The kernel does not hold root to the user's limit.
    uint64_t of_group = (uint64_t)cgroup_pids_limit(""), of_user = getuid() ? users_limit() : 0;
    return of_group && of_user ? smaller(of_group, of_user) : of_group + of_user;
}

unsigned threads_within(uint64_t limit, unsigned workers) {
    return limit ? (unsigned)smaller(1 + (limit - 1) / PARTS_OF_A_LIMIT / workers, MAX_CPUS) : 0;
}

struct trial {
    pthread_t thread;
    pid_t id;
    _Atomic uint32_t *is_over;
};

static void *stand_by(void *argument) {
    struct trial *trial = argument;
    trial->id = own_thread_id();
    while (!*trial->is_over) futex_wait(trial->is_over, false, 0);
    return NULL;
}

// A thread still counts against the limits for a moment after it can be joined.
static void await_release(struct trial *trial) {
    pthread_join(trial->thread, NULL);
    for (int naps = 0; naps < MOST_NAPS && call_kernel(SYS_tgkill, getpid(), trial->id, 0, 0) == 0; naps++)
        futex_wait(trial->is_over, true, NAP_NS);
}

// Nothing else tells what a filter refuses, or how many tasks the user has in other containers.
static bool try_threads(unsigned count) {
    _Atomic uint32_t is_over = false;
    struct trial *trials = allocate(count * sizeof *trials);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TRIAL_STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = 0, could_be_cancelled;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &could_be_cancelled);
    unsigned started = 0;
    while (started < count && !error) {
        trials[started].is_over = &is_over;
        error = pthread_create(&trials[started].thread, &attributes, stand_by, &trials[started]);
        started += !error;
    }
    is_over = true;
    futex_wake(&is_over, INT_MAX);
    while (started) await_release(&trials[--started]);
    pthread_setcancelstate(could_be_cancelled, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    free(trials);
    return !error || error == EINVAL; // which is for a stack that the program's thread-locals outgrow
}

// Whether the whole machine has enough tasks for the user to be near the limit. Root in a container can be, too.
static bool may_reach_users_limit(unsigned threads) {
    uint64_t limit = users_limit();
    char load[128];
    const char *tasks = limit && read_text_file("/proc/loadavg", load, sizeof load) ? strchr(load, '/') : NULL;
    return limit && (tasks ? strtoull(tasks + 1, NULL, 10) : 0) + threads > limit;
}

static bool can_start(unsigned threads) {
    bool is_first = !atomic_exchange(&was_checked, true);
    double places = cgroup_pids_left("");
    if (places >= 0 && places < threads) return false;
    if (may_reach_users_limit(threads)) return try_threads(threads);
    return !is_first || seccomp_filters_in("/proc/self/status") <= 0 || try_threads(1);
}

void check_that_threads_start(unsigned threads) {
    int saved_errno = errno;
    if (threads && !is_out && !can_start(threads)) is_out = true;
    errno = saved_errno;
}

bool threads_were_checked(void) { return was_checked; }

bool is_out_of_threads(void) { return is_out; }
