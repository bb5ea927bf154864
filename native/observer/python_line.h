// Names the Python line that the calling thread is running, through CPython's own interface.
#pragma once

#include "observer/layout.h"

// Looks for an interpreter (3.10 or later) among the objects that the program started with.
void find_python(void);

// Does nothing unless this thread holds the interpreter's lock, as it does during imports, settings and forks.
void note_python_line(struct shared_slot *slot, struct shared_event *event);
