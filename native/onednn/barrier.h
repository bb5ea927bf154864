// oneDNN's convolutions make their members meet at a barrier of its own, which spins and never gives way. No such
// region could be folded, and each member would spin away a time slice wherever they outnumber the CPUs.
//
// oneDNN generates that function as it runs. If it has exactly the code that is known, calls of it come to ours.
#pragma once

#include "loader/image.h"

// For an object that uses OpenMP, as it is found.
void watch_for_onednns_barrier(const struct image *image);
