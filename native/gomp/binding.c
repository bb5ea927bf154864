#include "gomp/binding.h"

#include <string.h>

// Each member gets a run of places; the first `length % size` runs are one longer.
static struct placement spread_over_partition(struct placement caller, int size, int id) {
    int run = caller.partition_length / size, long_runs = caller.partition_length % size;
    int offset = caller.place - caller.partition_start, in_long_runs = long_runs * (run + 1);
    int callers_run = offset < in_long_runs ? offset / (run + 1) : long_runs + (offset - in_long_runs) / run;
    int own_run = (callers_run + id) % size;
    int start = caller.partition_start + own_run * run + (own_run < long_runs ? own_run : long_runs);
    return (struct placement){id ? start : caller.place, start, run + (own_run < long_runs)};
}

struct placement place_member(const struct front *front, struct placement caller, enum binding binding,
                              unsigned team_size, unsigned id) {
    (void)front;
    int size = (int)team_size, places = caller.partition_length;
    if (binding == BIND_PRIMARY) return caller;
    if (binding == BIND_SPREAD && size <= places) return spread_over_partition(caller, size, (int)id);
    // Neighbours share a place in equal groups, and those left over go round once more.
    int group = size > places ? size / places : 1;
    int steps = (int)id < group * places ? (int)id / group : (int)id - group * places;
    int place = caller.partition_start + (caller.place - caller.partition_start + steps) % places;
    if (binding == BIND_SPREAD) return (struct placement){place, place, 1};
    return (struct placement){place, caller.partition_start, places};
}

void bind_to_place(const struct front *front, int place) {
    cpu_mask mask = cpus_of_place(&host_of(front)->places, place);
    set_affinity(&mask);
}

static bool affinity_is(const cpu_mask *expected) {
    cpu_mask present;
    return get_affinity(&present) && memcmp(&present, expected, sizeof present) == 0;
}

bool bind_caller(const struct host *host) {
    if (!affinity_is(&host->front.unbound_cpus)) return false;
    bind_to_place(&host->front, 0);
    return true;
}

void unbind_caller(const struct host *host) {
    // A mask that the region itself set stays.
    cpu_mask first_place = cpus_of_place(&host->places, 0);
    if (affinity_is(&first_place)) set_affinity(&host->front.unbound_cpus);
}

void undo_binding_at_load(const struct host *host) {
    if (host->understood && host->places.count && host->places.count() > 0) unbind_caller(host);
}
