// The OpenMP functions that a front may leave to the program's runtime, whichever that is.
#pragma once

#include "base/system.h"

// A listed name also stands for its Fortran forms. One that ends in `*` stands for all that it begins.
bool name_is_listed(const char *name, const char *const *list, size_t length);
#define IS_LISTED(name, list) name_is_listed(name, list, COUNT_OF(list))

// Whether the function does not depend on the team, or acts on settings that we keep in step.
bool works_in_any_team(const char *name);

// Whether an OpenMP import can only mean LLVM's or Intel's runtime, which never saw libgomp's teams either.
bool is_llvms_import(const char *name, const char *version);
