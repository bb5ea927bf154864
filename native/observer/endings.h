// How processes end: what their parents hear of it, and who raised the signal.
#pragma once

#include "observer/layout.h"

// Leaves this process's name where its parent will look for it. A forked child has not called exec yet.
void note_birth(struct shared_header *header, bool forked);
