/* Has each member call Python, as Cython's `with gil` does in a prange. */
#include "../../runtime/programs/folding.h"

void call_from_members(member_work *callback) { repeat(callback); }

void pass_barrier(void) { barrier(); }
