// Gives this process's pools a default count that no launcher, child or other machine can take for the user's choice.
//
// The count enters the C environment only when a pool library loads, after an interpreter or shell has taken its own
// copy, and as a default (handover/variables.h), so that children work out their own.
// It is OpenMP's count. The other libraries that read the variable are given their own count when they ask for it.
#pragma once

#include "handover/variables.h"
#include "loader/image.h"
#include "sizing/counts.h"

// Call for each object before its constructors run.
void size_pools_of(const struct image *image);

// Call from on_load_notice. Where the libraries that a program starts with have read their count, it need not see it.
void withdraw_counts_before_main(const void *starting);

// The count that OpenMP takes; 0 where the user has chosen one.
unsigned default_count(void);

// Replaces that count, for the pools that load from now on.
void give_count(unsigned count);

// Whether one of OpenBLAS's own variables sizes it.
bool has_openblas_count(void);

// For the start-up package.
EXPORT const char *unspin_get_default(const char *name);
EXPORT void unspin_add_default(const char *name, const char *value);
