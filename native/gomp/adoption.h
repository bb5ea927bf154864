// unspin.enable(), which takes over the objects that the loader bound to libgomp before we were there.
#pragma once

#include "loader/loader.h"

// Returns the number of objects taken over, with a line in `report` for each that keeps its runtime; or -1, with the
// reasons, having changed nothing that matters.
EXPORT int unspin_enable(char *report, size_t size);

// Whether unspin_enable has begun to rewrite imports.
bool adoption_has_begun(void);
