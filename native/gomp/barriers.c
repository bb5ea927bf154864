// Barrier, cancel and single, for which libgomp has no rules of its own.
#include "gomp/serve.h"

#include "gcc/entries/barriers.h"
