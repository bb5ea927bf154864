// Sends a loaded library's spin loops to their stubs.
//
// Its pages are never written to. Changed copies are made aside, from a private mapping of the file, and moved over
// them once they are executable. So no page is ever writable and executable, none is missing for a moment, and a system
// that forbids the change says so before anything has changed.
#pragma once

#include "loader/image.h"
#include "spin/routines.h"

// With `has_started`, other threads may be in the library, and it is changed only if all of them can be seen asleep.
// Where this fails after all, *is_touched says whether some loop may be using its stub.
bool redirect_loops(struct waits *waits, const struct image *image, bool has_started, bool *is_touched);
