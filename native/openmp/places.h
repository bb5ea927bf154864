// A runtime's list of places, each a set of CPUs.
#pragma once

#include "loader/image.h"

struct places {
    int (*count)(void), (*cpu_count)(int place);
    void (*list_cpus)(int place, int *cpus);
};

// False, with null functions, for a runtime that is too old to have them.
bool places_find(struct places *places, const struct image *runtime);

cpu_mask cpus_of_place(const struct places *places, int place);
