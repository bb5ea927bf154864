// Points an object's imports from LLVM's or Intel's runtime at our entries where it may, and checks that the rest work
// in our teams.
//
// A call that reaches the runtime directly finds no team there. So one import that we do not know sends all of that
// runtime's later regions to it.
#pragma once

#include "loader/loader.h"

// For an object that has just been loaded, and none of whose code has run.
void kmp_adopt(const struct image *image, const struct client *client);
