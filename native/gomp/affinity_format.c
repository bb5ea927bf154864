#include "gomp/affinity_format.h"
#include "gomp/dispatch.h"
#include "gomp/leagues.h"
#include "openmp/affinity_format.h"
#include "team/region.h"

#include <stdio.h>
#include <stdlib.h>

static char *fill_in(const struct member *member, const char *format, size_t length) {
    const struct host *host = host_of(member->team->plan.front);
    const struct league *league = league_of(member);
    struct affinity_facts facts = {member, &host->places, host->get_affinity_format, .shortest_range = 2};
    if (league) facts.team_number = league->team_number, facts.team_count = league->team_count;
    return fill_in_affinity(&facts, format, length);
}

static void capture_line(void *lines) {
    const struct host *host = host_of(current_member->team->plan.front);
    char *format = fill_in(current_member, NULL, 0);
    size_t size = host->capture_affinity(NULL, 0, format) + 1;
    host->capture_affinity(((char **)lines)[current_member->id] = allocate_unaligned(size), size, format);
    free(format);
}

static bool anyone_moves(const struct plan *plan, enum binding before, unsigned size) {
    for (unsigned id = 1; plan->binding && id < size; id++) {
        struct placement was = plan->front->place_member(plan->front, plan->callers_placement, before, size, id);
        if (was.place != plan->front->place_member(plan->front, plan->callers_placement, plan->binding, size, id).place)
            return true;
    }
    return false;
}

void display_affinity_if_changed(struct team *team) {
    const struct plan *plan = &team->plan;
    struct history *history = history_of(team, plan->front);
    unsigned size = team->root->job.size;
    bool is_resized = plan->first_fresh != size;
    bool has_changed = is_resized || anyone_moves(plan, history->last_binding, size);
    history->last_binding = plan->binding;
    if (!has_changed) return;
    char **lines = allocate_unaligned(size * sizeof *lines);
    region_rehearse(team, size, size, capture_line, lines);
    for (unsigned id = 0; id < size; id++) {
        fprintf(stderr, "%s\n", lines[id]);
        free(lines[id]);
    }
    free(lines);
}

EXACT_ENTRY(omp_capture_affinity, "OMP_5.0", size_t, char *buffer, size_t size, const char *format) {
    const struct member *member = MEMBER(omp_capture_affinity);
    char *filled = member ? fill_in(member, format, format ? strlen(format) : 0) : NULL;
    size_t length = THEIRS(omp_capture_affinity)(buffer, size, filled ? filled : format);
    free(filled);
    return length;
}

EXACT_ENTRY(omp_display_affinity, "OMP_5.0", void, const char *format) {
    const struct member *member = MEMBER(omp_display_affinity);
    char *filled = member ? fill_in(member, format, format ? strlen(format) : 0) : NULL;
    THEIRS(omp_display_affinity)(filled ? filled : format);
    free(filled);
}

// Fortran's strings have no terminator, and their lengths come last.
ENTRY(omp_capture_affinity_, "OMP_5.0", int32_t, char *buffer, const char *format, size_t size, size_t format_length) {
    const struct member *member = MEMBER(omp_capture_affinity_);
    char *filled = member ? fill_in(member, format, format_length) : NULL;
    int32_t length =
        THEIRS(omp_capture_affinity_)(buffer, filled ? filled : format, size, filled ? strlen(filled) : format_length);
    free(filled);
    return length;
}

ENTRY(omp_display_affinity_, "OMP_5.0", void, const char *format, size_t format_length) {
    const struct member *member = MEMBER(omp_display_affinity_);
    char *filled = member ? fill_in(member, format, format_length) : NULL;
    THEIRS(omp_display_affinity_)(filled ? filled : format, filled ? strlen(filled) : format_length);
    free(filled);
}
