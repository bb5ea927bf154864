// Names the Python line that the calling thread is running.
#pragma once

#include "observer/layout.h"

// Looks for an interpreter (3.10 or later) among the objects that the program started with.
void find_python(void);

// These leave `place` as it is where the line cannot be learned. The first only reads, so it needs no lock and may
// run anywhere, but knows only some versions. The second also asks the others, if this thread holds their lock.
void read_python_line(struct shared_slot *slot, struct shared_place *place);
void note_python_line(struct shared_slot *slot, struct shared_place *place);
