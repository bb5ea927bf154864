// Sees the calls that set a pool's count: OpenMP's from any open library, and any library's through ctypes.
#pragma once

#include "loader/loader.h"

void watch_openmp_requests(const struct image *image, const struct provider *provider, bool is_interposed);
void watch_ctypes_lookups(const struct image *image);
