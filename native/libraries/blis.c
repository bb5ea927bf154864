#include "libraries/libraries.h"

// From BLIS 1.0 on, it picks the barrier of the threading that is in use.
static const struct routine routines[] = {{"bli_thrcomm_barrier", WAITS, .dispatches = true}, {0}};

const struct description blis = {.name = "blis", .key_routine = "bli_thrcomm_barrier", .routines = routines};
