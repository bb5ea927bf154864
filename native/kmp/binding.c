#include "kmp/binding.h"

// Anything else leaves each thread where the runtime first put it, as KMP_AFFINITY and GOMP_CPU_AFFINITY do.
static bool is_a_policy(enum binding binding) { return binding >= BIND_PRIMARY && binding <= BIND_SPREAD; }

void kmp_plan_binding(struct plan *plan, enum binding clause) {
    const struct kmp_runtime *kmp = kmp_of_front(plan->front);
    const struct member *enclosing = plan->enclosing;
    enum binding binding = enclosing ? enclosing->team->plan.inner_binding : (enum binding)kmp->get_proc_bind();
    int place = enclosing ? enclosing->placement.place : kmp->get_place_num();
    if (!binding || place < 0) return;
    plan->binding = is_a_policy(clause) ? clause : binding;
    plan->inner_binding = value_at_level(&kmp->binding_by_level, plan->level, binding);
    plan->callers_placement = enclosing ? enclosing->placement : (struct placement){place, 0, kmp->places.count()};
}

void kmp_register_workers(struct team *team) {
    struct history *history = history_of(team, team->plan.front);
    for (unsigned size = history->registered > 1 ? history->registered + 1 : 2; size <= team->root->job.size; size++)
        region_rehearse(team, history->registered = size, size, NULL, NULL);
}

// `total` things in `groups` runs, of which the longer ones lie evenly apart. This is where a run begins.
static int start_of_run(int run, int total, int groups) {
    int longer = total % groups, gap = longer ? groups / longer : 1;
    return run * (total / groups) + (int)smaller((run + gap - 1) / gap, longer);
}

// A partition may wrap around the end of the list of `places`.
static int place_after(struct placement caller, int steps, int places) {
    int offset = (caller.place - caller.partition_start + places) % places;
    return (caller.partition_start + (offset + steps) % caller.partition_length) % places;
}

static struct placement from_first_to_last(int first, int last, int places) {
    return (struct placement){first, first, (last - first + places) % places + 1};
}

// The sum is kept in a double and cut off, as the runtime's is.
static struct placement spread_over_all(int callers_place, int places, int size, int id) {
    double position = callers_place, spacing = (places + 1.0) / size;
    for (int earlier = 0; earlier < id; earlier++) position += spacing;
    int first = (int)position, last = (int)(position + spacing) - 1;
    if (first >= places) {
        first -= places;
        last -= places;
        first -= callers_place && first == callers_place + 1;
        last -= callers_place && last == callers_place;
    }
    return from_first_to_last(first % places, last < places ? last : places - 1, places);
}

struct placement kmp_place_member(const struct front *front, struct placement caller, enum binding binding,
                                  unsigned team_size, unsigned id) {
    const struct kmp_runtime *kmp = kmp_of_front(front);
    int places = kmp->places.count(), size = (int)team_size, length = caller.partition_length;
    if (size == 1 || binding == BIND_PRIMARY) return caller;
    if (!is_a_policy(binding)) return id ? (struct placement){kmp->get_place_num(), 0, places} : caller;
    if (binding == BIND_SPREAD && size <= length) {
        if (length == places) return spread_over_all(caller.place, places, size, (int)id);
        return from_first_to_last(place_after(caller, start_of_run(id, length, size), places),
                                  place_after(caller, start_of_run(id + 1, length, size) - 1, places), places);
    }
    int steps = size <= length ? (int)id : 0;
    while (size > length && start_of_run(steps + 1, size, length) <= (int)id) steps++;
    int place = place_after(caller, steps, places);
    return binding == BIND_SPREAD ? (struct placement){place, place, 1}
                                  : (struct placement){place, caller.partition_start, length};
}

void kmp_bind_to_place(const struct front *front, int place) {
    cpu_mask mask = cpus_of_place(&kmp_of_front(front)->places, place);
    set_affinity(&mask);
}
