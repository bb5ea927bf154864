// Sends a loaded library's spin loops and entries to their stubs.
//
// Its pages are never written to. Changed copies are made aside, from a private mapping of the file, and moved over
// them once they are executable. So no page is ever writable and executable, none is missing for a moment, and a system
// that forbids the change says so before anything has changed.
#pragma once

#include "loader/image.h"
#include "spin/routines.h"

struct patch {
    const struct jumps *jumps; // the loops' or the entries'
    const struct jumps *kept;  // those that are in place already, or none
    bool has_started;          // so other threads may be in the library, and have to be seen clear of the jumps
    bool is_touched;           // set where some jump may be in use, even if the patch then failed
};

bool apply_patch(struct patch *patch, struct waits *waits, const struct image *image);
