// oneDNN's convolutions and batch norms make their members meet at a barrier of its own, which spins and never gives
// way. No such region could be folded, and each member would spin away a time slice wherever they outnumber the CPUs.
//
// oneDNN generates it as it runs, as a function and inside its kernels. Each copy that has exactly the known code
// becomes a call of ours.
#pragma once

#include "loader/image.h"

// For an object that uses OpenMP, as it is found.
void watch_for_onednns_barrier(const struct image *image);
