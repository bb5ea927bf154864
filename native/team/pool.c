#include "team/pool.h"
#include "base/cgroup.h"
#include "base/stats.h"
#include "team/tree.h"
#include "team/worker.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { PLENTY_OF_THREADS = 1000, PLENTY_PER_WORKER = 32 };

static THREAD_LOCAL struct team *outermost_team;
static THREAD_LOCAL struct team *given_up_team;
static THREAD_LOCAL unsigned given_workers;
static THREAD_LOCAL bool has_set_aside;
static _Atomic bool workers_are_promised;
static pthread_key_t thread_exit_key;
static _Atomic double pids_limit = -1;

static struct member *new_member(struct team *team, unsigned id) {
    struct member *member = member_create(team, id);
    if (id) {
        member->parent = team->members[(id - 1) / FAN_OUT];
        member->parent->children[(id - 1) % FAN_OUT] = member;
    }
    return member;
}

// A thread's destructors may need a lock that the caller holds, so only a pause waits for those, as on stock.
static void end_workers_from(struct team *team, unsigned first, bool joins) {
    for (unsigned id = first; id < team->member_count; id++) {
        // First, or an exit could find the thread ended and unclaimed, which a sanitizer reports as a leak.
        if (!joins) pthread_detach(team->members[id]->thread);
        tree_dismiss(team->members[id]);
    }
    for (unsigned id = first; id < team->member_count; id++) {
        struct member *worker = team->members[id];
        while (!worker->has_left) futex_wait(&worker->has_left, false, 0);
        if (joins) pthread_join(worker->thread, NULL);
    }
    mutex_lock(&team->tasks.lock, NULL);
    while (team->member_count > first) {
        struct member *member = team->members[--team->member_count];
        team->tasks.idle_members -= member->tasks.idle;
        free(member->work.spare);
        free(member);
    }
    mutex_unlock(&team->tasks.lock);
}

static void end_workers(struct team *team, bool joins) {
    end_workers_from(team, 1, joins);
    memset(team->histories, 0, sizeof team->histories);
}

static void end_teams(struct team *outermost, bool joins) {
    // A thread that exits inside a region leaves workers that may never finish.
    for (struct team *team = outermost, *inner; team && !team->in_region; team = inner) {
        inner = team->inner;
        end_workers(team, joins);
        loan_forget(&team->root->loan);
        free(team->folding.sites);
        free(team->tasks.dependences);
        free(team->spare_work);
        free(team->root->work.spare);
        free(team->root);
        free(team->members);
        free(team);
    }
}

static void end_all(bool joins) {
    struct team *outermost = outermost_team;
    outermost_team = NULL;
    end_teams(outermost, joins);
    if (given_up_team) end_workers_from(given_up_team, given_workers + 1, joins);
    given_up_team = NULL;
}

void pool_release(const struct front *front) {
    if (!other_fronts_have_used_workers(front)) end_all(true);
}

static void at_thread_exit(void *unused) {
    (void)unused;
    end_all(false);
}

void pool_promise_workers(void) { workers_are_promised = true; }

// Before any other front can use them.
static void set_promised_workers_aside(void) {
    if (has_set_aside || (outermost_team && outermost_team->in_region)) return;
    has_set_aside = true;
    // Never freed, since nothing tells when the workers have last looked at it.
    given_up_team = keep_forever(outermost_team);
    given_workers = 0;
    outermost_team = NULL;
    if (given_up_team) end_teams(given_up_team->inner, false);
}

bool pool_give_worker(pthread_t *thread, void *(*start)(void *), void *argument) {
    set_promised_workers_aside();
    if (!given_up_team || given_workers + 1 >= given_up_team->member_count) return false;
    struct member *worker = given_up_team->members[++given_workers];
    *thread = worker->thread;
    worker->next_life = start;
    worker->next_argument = argument;
    tree_dismiss(worker);
    return true;
}

static void create_thread_exit_key(void) {
    if (pthread_key_create(&thread_exit_key, at_thread_exit)) fatal("the process has used up its thread-specific keys");
}

struct team *pool_free_team(void) {
    if (unlikely(atomic_load_explicit(&workers_are_promised, memory_order_relaxed))) set_promised_workers_aside();
    struct team **slot = &outermost_team;
    while (*slot && (*slot)->in_region) slot = &(*slot)->inner;
    if (likely(*slot)) return *slot;

    struct team *team = *slot = allocate(sizeof *team);
    team->members = allocate(sizeof *team->members);
    team->root = team->members[0] = new_member(team, 0);
    team->member_count = team->cpus = 1;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_thread_exit_key);
    pthread_setspecific(thread_exit_key, outermost_team);
    return team;
}

static _Noreturn void explain_failure(int error, unsigned id, unsigned size, size_t stack_size) {
    char limits[512] = "";
    size_t length = 0;
#define ADD_LIMIT(...) length += snprintf(limits + length, sizeof limits - length, __VA_ARGS__)
    struct rlimit limit;
    double pids = cgroup_pids_limit("");
    if (pids > 0) ADD_LIMIT("the cgroup's pids.max is %.0f; ", pids);
    if (!getrlimit(RLIMIT_NPROC, &limit) && limit.rlim_cur != RLIM_INFINITY)
        ADD_LIMIT("the process limit (ulimit -u, RLIMIT_NPROC) is %lu; ", (unsigned long)limit.rlim_cur);
    if (!getrlimit(RLIMIT_AS, &limit) && limit.rlim_cur != RLIM_INFINITY)
        ADD_LIMIT("address space (ulimit -v, RLIMIT_AS) is limited to %lu KiB; ", (unsigned long)limit.rlim_cur >> 10);
    if (stack_size) ADD_LIMIT("OMP_STACKSIZE asks for %zu KiB a thread; ", stack_size >> 10);
    fatal("cannot create thread %u of an OpenMP team of %u: %s. Limits: %sraise %s, or ask for fewer threads.", id + 1,
          size, strerror(error), limits, length ? "the one that was hit" : "kernel.threads-max or vm.max_map_count");
}

static size_t stack_bytes(size_t stack_size) {
    pthread_attr_t attributes;
    if (stack_size || pthread_attr_init(&attributes)) return stack_size;
    pthread_attr_getstacksize(&attributes, &stack_size);
    pthread_attr_destroy(&attributes);
    return stack_size;
}

// Whether a few spare workers could be what makes the program run out of threads, or of room for their stacks.
static bool threads_are_scarce(unsigned size) {
    double plenty = PLENTY_OF_THREADS + (double)PLENTY_PER_WORKER * size;
    struct rlimit threads, space, data;
    if (getrlimit(RLIMIT_NPROC, &threads) || getrlimit(RLIMIT_AS, &space) || getrlimit(RLIMIT_DATA, &data)) return true;
    if (threads.rlim_cur < plenty || space.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY) return true;
    return pids_limit > 0 && pids_limit < plenty;
}

void pool_hold(struct team *team, unsigned size, const struct front *front) {
    unsigned *held = &history_of(team, front)->threads_held;
    if (likely(*held == size) || (size < *held && !front->ends_left_out_threads)) return;
    *held = size;
    if (!team->threads_are_scarce) return;
    for (size_t i = 0; i < TRACKED_FRONTS; i++)
        if (team->histories[i].threads_held > size) size = team->histories[i].threads_held;
    end_workers_from(team, size, false);
}

static void grow(struct team *team, unsigned size, const struct front *front) {
    size_t stack_size = front->stack_size;
    // Runtimes that loaded at different times may want different stacks. The largest serves all.
    if (unlikely(stack_size != team->stack_size) &&
        (team->member_count == 1 || stack_bytes(stack_size) > stack_bytes(team->stack_size))) {
        end_workers(team, false);
        team->stack_size = stack_size;
    }
    if (likely(size <= team->member_count)) return;

    come_home(); // new threads inherit from the one that runs this
    int saved_errno = errno;
    if (pids_limit < 0) pids_limit = cgroup_pids_limit("");
    team->threads_are_scarce = threads_are_scarce(size);
    cpu_mask allowed;
    team->cpus = get_affinity(&allowed) ? mask_count(&allowed) : size;
    struct member **members = allocate(size * sizeof *members);
    memcpy(members, team->members, team->member_count * sizeof *members);
    free(team->members);
    team->members = members;

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    // The program's runtime has already warned of a size that the system refuses, and used the default.
    if (team->stack_size) pthread_attr_setstacksize(&attributes, team->stack_size);
    for (; team->member_count < size; team->member_count++) {
        struct member *member = members[team->member_count] = new_member(team, team->member_count);
        member->wait_policy = (struct wait_policy){front->spin_ns, size, .capacity = {team->cpus, 0}};
        int error = pthread_create(&member->thread, &attributes, worker_main, member);
        if (error) explain_failure(error, member->id, size, team->stack_size);
        count(COUNT_THREADS_CREATED);
    }
    pthread_attr_destroy(&attributes);
    errno = saved_errno;
}

void pool_grow(struct team *team, unsigned size, const struct front *front) {
    grow(team, size, front);
    pool_hold(team, size, front);
}

void pool_after_fork(void) {
    // Not freed: the child may be inside one of their regions.
    keep_forever(outermost_team);
    outermost_team = given_up_team = NULL;
    workers_are_promised = has_set_aside = false;
    pids_limit = -1;
}
