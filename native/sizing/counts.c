#include "sizing/counts.h"
#include "base/tables.h"
#include "fold/hindrances.h"
#include "handover/variables.h"
#include "loader/loader.h"
#include "sizing/address_space.h"
#include "sizing/budget.h"
#include "sizing/task_limits.h"

#include <stdio.h>
#include <strings.h>

static struct counts taken;

static bool asks_for_binding(const char *name) {
    static const char *const unbound[] = {UNBOUND_WORDS};
    if (!is_set(name)) return false;
    for (size_t i = 0; i < COUNT_OF(unbound); i++)
        if (strcasecmp(get_variable(name), unbound[i]) == 0) return false;
    return true;
}

bool teams_can_fold(void) {
    static const char *const bindings[] = {BINDING_VARIABLES};
    for (size_t i = 0; i < COUNT_OF(bindings); i++)
        if (asks_for_binding(bindings[i])) return false;
    for (const struct provider *runtime = loader_providers(); runtime; runtime = runtime->next)
        if (!runtime->is_served) return false;
    return !folding_is_ruled_out && !is_switched_on("UNSPIN_NO_FOLDING");
}

int unspin_startable_threads(void) { return is_out_of_threads() ? 1 : (int)threads_within(task_limit(), 1); }

struct counts counts_among(struct share whole, unsigned workers) {
    unsigned asked = count_in("UNSPIN_THREADS");
    if (asked) return (struct counts){{asked, asked}, asked, asked, asked, asked};
    struct share share = divide_share(whole, workers);
    cpu_mask allowed;
    get_pools_mask(&allowed);
    unsigned cores = count_cores("", &allowed);
    unsigned fitting = tighter(threads_in_address_space(), (unsigned)unspin_startable_threads());
    bool openblas_keeps = cores && cores <= smaller(share.most, OPENBLAS_CHEAP_THREADS_PER_CPU * share.cpus) &&
                          !has_narrower_allocation(cores) && !is_switched_on("UNSPIN_KEEP_OPENBLAS");
    // Sections or tasks that wait for each other would never end on one thread.
    unsigned least = has_room_for_second_thread() && !is_out_of_threads() ? smaller(share.most, FEWEST_IN_A_TEAM) : 1;
    unsigned other = tighter(share.cpus, fitting);
    return (struct counts){.share = share,
                           .openmp = larger(teams_can_fold() ? tighter(share.most, fitting) : other, least),
                           .openblas = openblas_keeps ? tighter(cores, fitting) : other,
                           .tbb = larger(other, least),
                           .other = other};
}

static struct counts startable_counts_among(struct share whole, unsigned workers) {
    struct counts counts = counts_among(whole, workers);
    if (threads_were_checked() || counts_are_chosen() || counts.openmp < 2) return counts;
    check_that_threads_start(1);
    return is_out_of_threads() ? counts_among(whole, workers) : counts;
}

struct counts own_startable_counts(void) {
    return taken.other ? taken : startable_counts_among(own_share(), 1);
}

struct counts own_counts(void) {
    return taken.other ? taken : counts_among(own_share(), 1);
}

bool counts_are_chosen(void) { return taken.other || count_in("UNSPIN_THREADS"); }

const char *unspin_counts(int cpus, int most, int workers) {
    static THREAD_LOCAL char text[6 * sizeof "4294967295"];
    struct share whole = cpus ? (struct share){(unsigned)cpus, (unsigned)most} : own_share();
    struct counts counts = startable_counts_among(whole, (unsigned)workers);
    snprintf(text, sizeof text, "%u %u %u %u %u %u", counts.share.cpus, counts.share.most, counts.openmp,
             counts.openblas, counts.tbb, counts.other);
    return text;
}

void unspin_take_counts(int openmp, int openblas, int tbb, int other) {
    taken = (struct counts){.openmp = openmp, .openblas = openblas, .tbb = tbb, .other = other};
}
