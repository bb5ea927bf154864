// Gives DuckDB's databases a default count, in any language. It ignores the affinity mask, and has no variable of its
// own, but takes Slurm's for the size of the machine. So that is what its getenv is told, and nobody else.
#pragma once

#include "loader/image.h"

// Call from on_object_found.
void size_if_duckdb(const struct image *image);
