// Folds ggml's own pool onto the CPUs that it may use, or its share of them. Its size stays, and so do its results.
//
// A pool's threads are a *crew*, in which 0 is whoever computes the graph. Those below the crew's *width* lead, on
// threads of their own. Each other is a *guest* of the leader `id % width`: a stack, which that leader runs whenever it
// has to wait itself, until the guest has to wait too. The kernel could have run real threads in the same order.
//
// A guest shares its leader's thread-locals, of which ggml keeps none across a wait. Before it learns which thread it
// is, or any member runs the program's own code, the crew *disbands*: each guest goes on in a new thread.
#pragma once

#include "libraries/libraries.h"

// For a copy whose entries and waits have been redirected. Folds the pools that it makes from now on, if that is safe.
void fold_pools_of(struct copy *copy);

long on_ggml_entry(long a, long b, long c, long d, long e, long f, const struct detour *detour);
