// Even a single-threaded call takes a mutex of OpenBLAS's, for a moment. A fork does not wait for such calls, so the
// child may find that mutex held by a thread that it lacks.
#pragma once

#include "loader/image.h"

// Notes each mutex that the library uses from now on.
void watch_mutexes(const struct image *image, bool has_started);

// For a forked child.
void release_mutexes(const struct image *image);
