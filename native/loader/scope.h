// Repeats the loader's search for the OpenMP runtime that an object's imports bind to.
#pragma once

#include "loader/loader.h"

// `images` holds every loaded object in load order. `global` is what the global scope offers, if anything.
struct provider *provider_for(const struct image *images, size_t count, size_t index, struct provider *global);

struct provider *provider_at(const void *address);

// For an object whose provider is a libgomp: where its imports go that only LLVM's or Intel's runtime has. Null if that
// is not certain.
const struct provider *llvm_provider_beside_libgomp(const struct image *image);
