// The user's settings that size an OpenMP runtime, but that OMP_NUM_THREADS would beat.
#pragma once

#include "loader/image.h"

// Call for each pool library before its constructors run.
void note_openmp_settings_of(const struct image *image);

// Whether such a setting is in force, so that OMP_NUM_THREADS has to stay unset. UNSPIN_THREADS beats them all.
EXPORT int unspin_yields_openmp(void);
