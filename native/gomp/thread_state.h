// Whether unspin.enable() would leave state behind in the threads that a copy of libgomp has already started.
#pragma once

#include "loader/image.h"

// Whether a client may keep something in a member's thread from one region to the next.
bool may_keep_thread_state(const struct image *client);

// Whether any thread may be one of this runtime's workers. May take a fifth of a second.
bool may_have_workers(const struct image *runtime);
