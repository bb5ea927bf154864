// Writes to import tables: for unspin.enable(), which takes over objects that the loader bound to libgomp before we
// were there, and to settle the imports that are lazy or have no version.
#pragma once

#include "loader/loader.h"

// Returns the number of objects taken over, with a line in `report` for each that keeps its runtime; or -1, with the
// reasons, having changed nothing that matters.
EXPORT int unspin_enable(char *report, size_t size);

// Whether unspin_enable has begun to rewrite imports.
bool adoption_has_begun(void);

// For an object that has just been loaded, and none of whose code has run. After unspin.enable() it may still have
// found a libgomp before us. Otherwise its lazy imports are bound now: later they could go to another copy than the one
// that we read its settings from, or with RTLD_DEEPBIND around us. Imports without a version are pointed at us.
void adopt_new_client(const struct image *image, const struct provider *provider);
