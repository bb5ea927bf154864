// Gives their share to the workers that R's `parallel` package forks: those of mclapply, pvec and makeForkCluster.
#pragma once

#include "loader/image.h"

// Call for each object before its constructors run. An R that is not as expected is left alone.
void watch_if_r(const struct image *image);
