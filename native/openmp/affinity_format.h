// The format of omp_capture_affinity. We fill in the fields that depend on the team, and leave the rest to the runtime,
// the format's mistakes included.
#pragma once

#include "openmp/places.h"
#include "team/team.h"

struct affinity_facts {
    const struct member *member;
    const struct places *places;
    size_t (*get_format)(char *, size_t);
    int team_number, team_count; // in a league; a count of 0 leaves both to the runtime
    int shortest_range;          // of CPUs, that the runtime writes with a dash
    bool allows_idle_flags;      // as in %0n or %.n, which are otherwise mistakes
};

// An empty format stands for the runtime's present one. The caller frees the result.
char *fill_in_affinity(const struct affinity_facts *facts, const char *format, size_t length);
