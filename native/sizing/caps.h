// Makes --threads N exact in the libraries that cap their count at the size of the machine.
//
// Such a library is told that there are at least N CPUs, and so starts just as it would on a larger machine. The
// answers go through its own import table, so nothing else in the process sees them.
#pragma once

#include "loader/image.h"

// Call from on_object_found. Does nothing unless a count was asked for.
void lift_caps_of(const struct image *image, bool is_openblas);
