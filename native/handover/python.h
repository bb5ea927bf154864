// Puts our start-up folder first on a starting Python's path, without its ever being in the environment.
#pragma once

#include "loader/image.h"

// If the object is a Python that has yet to start, its own getenv gives it a longer PYTHONPATH until it has.
void offer_start_up_to(const struct image *image);

// A Python that is told to skip `site` would keep the folder on its path.
void note_python_flags(char *const *arguments);
