#include "openmp/places.h"

#include <stdlib.h>

bool places_find(struct places *places, const struct image *runtime) {
    *places = (struct places){image_find(runtime, "omp_get_num_places", NULL),
                              image_find(runtime, "omp_get_place_num_procs", NULL),
                              image_find(runtime, "omp_get_place_proc_ids", NULL)};
    return places->count && places->cpu_count && places->list_cpus;
}

cpu_mask cpus_of_place(const struct places *places, int place) {
    cpu_mask mask = {0};
    int count = places->cpu_count(place), few[16];
    int *cpus = count <= (int)COUNT_OF(few) ? few : allocate(count * sizeof *cpus);
    places->list_cpus(place, cpus);
    for (int i = 0; i < count; i++)
        if (cpus[i] < MAX_CPUS) mask_add(&mask, cpus[i]);
    if (cpus != few) free(cpus);
    return mask;
}
