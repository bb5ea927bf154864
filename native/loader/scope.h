// Repeats the loader's search for the OpenMP runtime that an object's imports bind to.
#pragma once

#include "loader/loader.h"

// Objects that were loaded together, in load order.
struct batch {
    const struct image *images;
    size_t count;
};

struct provider *provider_at(const void *address);

// The rest need the list of objects held.
struct provider *provider_for(const struct batch *batch, size_t index);

// Where an object's imports go that only LLVM's or Intel's runtime has, given its provider. Null if that is not
// certain.
struct provider *llvm_provider_for(const struct image *image, struct provider *provider);

// The runtime that comes next after the object at this address: in its own scope, or else in the global one.
struct provider *provider_in_scope_of(const void *address);
