#include "sizing/share.h"
#include "handover/variables.h"
#include "sizing/allocation.h"
#include "sizing/budget.h"
#include "sizing/defaults.h"
#include "sizing/pinning.h"
#include "sizing/ranks.h"
#include "sizing/task_limits.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define SHARE "UNSPIN_SHARE"
#define MOST "UNSPIN_MOST_THREADS"
#define RANKS "UNSPIN_RANKS"
#define JOB_MARK "[job-"
#define WORKERS "UNSPIN_WORKERS"
// The mask that unnumbered workers divide: a process that took a place may still start the others.
#define WHOLE_MASK "UNSPIN_PIN_WITHIN"

// What the teams of all workers may come to. A limit on threads has to hold every caller's team, and other pools too.
enum { MOST_THREADS_IN_ALL = 2048, LIMIT_PER_THREAD = 8 };

// 0, for no limit, stays 0.
static unsigned divide(unsigned threads, unsigned parts) { return threads && threads < parts ? 1 : threads / parts; }

bool counts_are_kept(void) {
    const char *asked = get_variable("UNSPIN_THREADS");
    return (asked && strcmp(asked, "keep") == 0) || unspin_is_disabled();
}

static bool pins(void) { return count_in("UNSPIN_PIN") && !counts_are_kept(); }

static unsigned inherited_share(void) {
    const char *share = get_variable(SHARE), *host = share ? strchr(share, '@') : NULL;
    struct utsname machine;
    if (!host || uname(&machine) || strcmp(host + 1, machine.nodename)) return 0;
    unsigned long threads = strtoul(share, NULL, 10);
    return threads <= MAX_CPUS ? (unsigned)threads : 0;
}

static void record_share(struct share share) {
    struct utsname machine;
    char text[sizeof machine.nodename + 16];
    if (uname(&machine)) return;
    snprintf(text, sizeof text, "%u@%s", share.cpus, machine.nodename);
    put_variable(SHARE, text);
    snprintf(text, sizeof text, "%u", share.most);
    put_variable(MOST, text);
}

bool has_narrower_allocation(unsigned cores) { return tighter(cores, allocated_cpus("")) < cores; }

// The share of one of `workers` that each have `cpus`, and whose pools would otherwise have `most` threads.
static struct share share_of(unsigned cpus, unsigned most, unsigned workers, unsigned cores) {
    uint64_t limit = task_limit();
    unsigned in_all = limit ? (unsigned)smaller(limit / LIMIT_PER_THREAD, MOST_THREADS_IN_ALL) : MOST_THREADS_IN_ALL;
    unsigned affordable = has_narrower_allocation(cores) ? 0 : in_all / workers;
    most = larger(cpus, smaller(most, larger(affordable, FEWEST_IN_A_TEAM)));
    // A worker cannot tell how many share the limit with it. A lone process applies that itself, in counts.c.
    unsigned fitting = workers > 1 ? threads_within(limit, workers) : 0;
    return (struct share){tighter(cpus, fitting), tighter(most, fitting)};
}

// What a pool would have if this process had the CPUs of its mask to itself.
static unsigned undivided_count(const cpu_mask *allowed, unsigned cores) {
    unsigned inherited = inherited_share() ? larger(inherited_share(), count_in(MOST)) : 0;
    bool has_second_cpu = mask_count(allowed) > 1 || (pins() && inherited);
    return tighter(larger(cores, has_second_cpu ? FEWEST_IN_A_TEAM : 1), inherited);
}

struct share divide_share(struct share whole, unsigned workers) {
    // --workers has divided already.
    if (workers < 2 || count_in(WORKERS)) return whole;
    cpu_mask allowed;
    get_pools_mask(&allowed);
    return share_of(divide(whole.cpus, workers), whole.most, workers, count_cores("", &allowed));
}

static void record_whole_mask(void) {
    cpu_mask mask;
    get_pools_mask(&mask);
    char *list = allocate(mask_count(&mask) * sizeof "8191," + 1), *end = list;
    for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
        if (mask_has(&mask, cpu)) end += sprintf(end, "%s%u", end == list ? "" : ",", cpu);
    put_variable(WHOLE_MASK, list);
    free(list);
}

// The affinity mask as it was before we pinned an unnumbered worker. A mask that anyone else chose stands.
static cpu_mask whole_mask(void) {
    cpu_mask own, whole = {0};
    get_pools_mask(&own);
    const char *list = get_variable(WHOLE_MASK);
    unsigned workers = count_in(WORKERS);
    if (list) add_cpu_list(&whole, list);
    unsigned places = tighter(workers, mask_count(&whole));
    if (!workers || !mask_count(&whole) || memcmp(&own, &whole, sizeof own) == 0) return own;
    for (unsigned place = 0; place < places; place++) {
        cpu_mask cpus = cpus_of_worker("", &whole, place, places);
        if (memcmp(&own, &cpus, sizeof own) == 0) return whole;
    }
    return own;
}

void unspin_pin(int index, int count) {
    cpu_mask whole = whole_mask();
    if (index < 0 || count < 1 || !mask_count(&whole)) return;
    cpu_mask cpus = cpus_of_worker("", &whole, (unsigned)index, (unsigned)count);
    pin_process(&cpus);
}

static void take_place(void) {
    int saved = errno;
    cpu_mask whole = whole_mask();
    unsigned workers = count_in(WORKERS), places = tighter(workers, mask_count(&whole));
    if (workers) unspin_pin((int)take_free_place(&whole, places), (int)places);
    errno = saved;
}

void pin_unnumbered_worker(void) {
    if (!pins() || !count_in(WORKERS)) return;
    take_place();
    pthread_atfork(NULL, NULL, take_place);
}

void become_worker(unsigned count) {
    // --workers has divided already, and pins each fork itself.
    if (count_in(WORKERS)) return;
    record_share(divide_share(own_share(), count));
    cpu_mask allowed;
    if (!pins() || !get_pools_mask(&allowed)) return;
    unsigned places = tighter(count, mask_count(&allowed));
    unspin_pin((int)take_free_place(&allowed, places), (int)places);
}

static unsigned allocated_share(enum launcher launcher, unsigned ranks) {
    unsigned node = count_in("SLURM_CPUS_ON_NODE"), task = count_in("SLURM_CPUS_PER_TASK");
    // An MPI rank is one of Slurm's tasks, whereas other launchers' workers divide what their launcher had.
    if (is_mpi(launcher) && (node || task)) return tighter(task, divide(node, ranks));
    return divide(allocated_cpus(""), ranks);
}

static void claim_rank(const struct rank *rank) {
    struct launch launch = inspect_launcher(rank);
    cpu_mask allowed = whole_mask();
    unsigned ranks = rank->count, workers = count_in(WORKERS), own_cpus = mask_count(&allowed);
    bool are_those_workers = workers && (launch.saw_workers || workers == ranks);
    if (are_those_workers) {
        ranks = workers;
        remove_variable(WORKERS);
    }
    // A launcher that binds has already divided the CPUs, to the rank or to groups of them such as sockets.
    bool bound = own_cpus < launch.cpus;
    unsigned sharers = bound ? (unsigned)(((uint64_t)ranks * own_cpus + launch.cpus - 1) / launch.cpus) : ranks;
    unsigned cores = count_cores("", &allowed), share = divide(cores, sharers ? sharers : 1);
    share = tighter(share, divide(quota_threads(""), ranks));
    share = tighter(share, allocated_share(rank->launcher, ranks));
    share = tighter(share, divide(inherited_share(), ranks));
    // Where the launcher has lowered the count itself, more than the share would gain nothing.
    unsigned most = are_those_workers || launch.chose_one_thread ? share : undivided_count(&allowed, cores);
    record_share(share_of(share, most, ranks, cores));
    // The variable stays as torchrun set it, but as a default, which the share replaces when a pool loads.
    if (launch.chose_one_thread && count_in("OMP_NUM_THREADS") == 1) give_count(1);
    if (pins() && !bound && own_cpus) {
        cpu_mask cpus = cpus_of_worker("", &allowed, rank->index, rank->count);
        pin_process(&cpus);
    }
    remove_variable(WHOLE_MASK);
}

static void claim_new_ranks(void) {
    const char *claimed = get_variable(RANKS);
    char all[LAUNCHER_COUNT * 48] = "";
    // A task that srun started for one of GNU parallel's jobs has an allocation of its own, and not the job's share.
    if (claimed && strstr(claimed, JOB_MARK) && has_left_parallel()) {
        remove_variable(SHARE);
        remove_variable(RANKS);
    }
    // A claim that travelled to another machine is void, like the share.
    if (!inherited_share()) claimed = NULL;
    for (enum launcher launcher = 0; launcher < LAUNCHER_COUNT; launcher++) {
        struct rank rank;
        if (!read_rank(launcher, &rank) || rank.count < 2) continue;
        // MPI launchers on Slurm, and MVAPICH's Hydra, describe the same ranks twice.
        bool repeats = is_mpi(launcher) && *all;
        char *name = all + strlen(all);
        // The jobs of a parallel inside another may have the same numbers, and differ only in their launcher.
        if (rank.parallel) {
            sprintf(name, JOB_MARK "%d:%u/%u]", (int)rank.parallel, rank.index, rank.count);
        } else {
            sprintf(name, "[%u:%u/%u]", (unsigned)launcher, rank.index, rank.count);
        }
        if (!repeats && !(claimed && strstr(claimed, name))) claim_rank(&rank);
    }
    if (*all) put_variable(RANKS, all);
}

__attribute__((constructor)) void claim_share(void) {
    static bool claimed;
    if (claimed || counts_are_kept()) return;
    claimed = true;
    int saved = errno;
    claim_new_ranks();
    if (pins() && count_in(WORKERS) && !get_variable(WHOLE_MASK)) record_whole_mask();
    errno = saved;
}

struct share own_share(void) {
    unsigned workers = count_in(WORKERS);
    cpu_mask own;
    get_pools_mask(&own);
    unsigned cpus = tighter(read_budget("", &own).threads, inherited_share());
    if (workers) {
        cpu_mask whole = whole_mask();
        cpus = tighter(cpus, divide(tighter(read_budget("", &whole).threads, inherited_share()), workers));
        cpus = tighter(cpus, threads_within(task_limit(), workers));
        return (struct share){cpus, cpus};
    }
    unsigned cores = count_cores("", &own);
    return share_of(cpus, undivided_count(&own, cores), 1, cores);
}
