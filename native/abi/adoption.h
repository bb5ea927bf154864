// unspin.enable(): takes over objects that the loader bound to libgomp before we were there, by rewriting their import
// tables. A preloaded library never needs this.
#pragma once

#include "loader/loader.h"

// Returns the number of objects taken over, with a line in `report` for each that keeps its runtime; or -1, with the
// reasons, having changed nothing that matters.
EXPORT int unspin_enable(char *report, size_t size);

// Whether unspin_enable has begun to rewrite imports.
bool adoption_has_begun(void);

// For objects loaded afterwards, which may still find a libgomp before us. None of their code has run yet.
void adopt_new_client(const struct image *image, const struct provider *provider);
