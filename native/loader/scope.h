// Repeats the loader's search for the OpenMP runtime that an object's imports bind to.
#pragma once

#include "loader/loader.h"

struct provider *provider_at(const void *address);

// The rest need the list of objects held.
// Call for each new object, before any of them is asked about.
void note_dependencies(const struct image *image);

struct provider *provider_for(const struct image *image);

// What the loader would bind an object's import to without us, leaving versions aside. Null if there is no definition.
void *definition_for(const struct image *image, const char *name);

// Where an object's imports go that only LLVM's or Intel's runtime has, given its provider. Null if that is not
// certain.
struct provider *llvm_provider_for(const struct image *image, struct provider *provider);

// The runtime that comes next after the object at this address: in its own scope, or else in the global one.
struct provider *provider_in_scope_of(const void *address);
