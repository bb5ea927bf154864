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

static THREAD_LOCAL struct team *outermost_team;
static pthread_key_t thread_exit_key;
static _Atomic double quota = -1;

double pool_quota(void) { return atomic_load_explicit(&quota, memory_order_relaxed); }

static struct member *new_member(struct team *team, unsigned id) {
    struct member *member = member_create(team, id);
    if (id) {
        member->parent = team->members[(id - 1) / FAN_OUT];
        member->parent->children[(id - 1) % FAN_OUT] = member;
    }
    return member;
}

static void end_workers(struct team *team) {
    tree_start_children(team->root, &(struct job){.phase = ++team->root->phase, .size = team->member_count});
    for (unsigned id = 1; id < team->member_count; id++) pthread_join(team->members[id]->thread, NULL);
    for (unsigned id = 1; id < team->member_count; id++) {
        free(team->members[id]->work.spare);
        free(team->members[id]);
    }
    team->member_count = 1;
    team->tasks.idle_members = team->root->tasks.idle;
    memset(team->histories, 0, sizeof team->histories);
}

static void end_teams(void *outermost) {
    outermost_team = NULL;
    // A thread that exits inside a region leaves workers that may never finish.
    for (struct team *team = outermost, *inner; team && !team->in_region; team = inner) {
        inner = team->inner;
        end_workers(team);
        solo_release(&team->solo);
        free(team->tasks.dependences);
        free(team->spare_work);
        free(team->root->work.spare);
        free(team->root);
        free(team->members);
        free(team);
    }
}

void pool_release(void) {
    if (!outermost_team) return;
    pthread_setspecific(thread_exit_key, NULL);
    end_teams(outermost_team);
}

static void create_thread_exit_key(void) {
    if (pthread_key_create(&thread_exit_key, end_teams)) fatal("the process has used up its thread-specific keys");
}

struct team *pool_free_team(void) {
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

void pool_grow(struct team *team, unsigned size, const struct front *front) {
    size_t stack_size = front->stack_size;
    // Runtimes that loaded at different times may want different stacks. The largest serves all.
    if (unlikely(stack_size != team->stack_size) &&
        (team->member_count == 1 || stack_bytes(stack_size) > stack_bytes(team->stack_size))) {
        end_workers(team);
        team->stack_size = stack_size;
    }
    if (likely(size <= team->member_count)) return;

    int saved_errno = errno;
    if (pool_quota() < 0) quota = cgroup_cpu_quota("");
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
        member->wait_policy = (struct wait_policy){.spin_ns = front->spin_ns, .outnumbers_cpus = size > team->cpus};
        int error = pthread_create(&member->thread, &attributes, worker_main, member);
        if (error) explain_failure(error, member->id, size, team->stack_size);
        count(COUNT_THREADS_CREATED);
    }
    pthread_attr_destroy(&attributes);
    errno = saved_errno;
}

void pool_after_fork(void) {
    if (outermost_team) pthread_setspecific(thread_exit_key, NULL);
    // Not freed: the child may be inside one of their regions.
    keep_forever(outermost_team);
    outermost_team = NULL;
    quota = -1;
}
