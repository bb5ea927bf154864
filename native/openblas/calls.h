// What happens around each call that uses OpenBLAS's threads.
#pragma once

#include "spin/entries.h"

long on_openblas_entry(long a, long b, long c, long d, long e, long f, const struct detour *detour);
