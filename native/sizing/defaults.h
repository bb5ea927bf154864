// Gives this process's pools a default count that no launcher, child or other machine can take for the user's choice.
//
// The count enters the C environment only when a pool library loads, after an interpreter or shell has taken its own
// copy, and is marked in UNSPIN_DEFAULTED, so that children drop it and work out their own.
#pragma once

#include "loader/image.h"
#include "sizing/share.h"

// Call once, before main.
void drop_inherited_defaults(void);

// Call for each object before its constructors run.
void size_pools_of(const struct image *image);

// The count that a pool takes unless its own variable is set; 0 where the user has chosen one for all.
unsigned default_count(void);

// Replaces that count, for the pools that load from now on.
void give_count(unsigned count);

// Sets a variable for this process alone.
void add_default(const char *name, const char *value);

// Whether one of OpenBLAS's own variables sizes it.
bool has_openblas_count(void);
