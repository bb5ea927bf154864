// llama.cpp's programs take their count from the host's cores, whatever the mask or the quota.
#pragma once

#include "loader/image.h"

// Call from on_object_found.
void size_if_llama(const struct image *image);
