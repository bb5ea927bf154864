// Gives oneTBB, which reads no variable, the process's count by holding a `global_control`.
//
// TBB obeys the lowest of all such controls, and holds arenas to it too. So that the program's own choices still win,
// its calls that make either come here first: ours steps aside for a control, and rises to meet an arena.
// Nothing is written into TBB or a client that Intel ships. Where such a client can make either, TBB is left alone.
#pragma once

#include "loader/image.h"

// Call for each object before its constructors run. Where two copies of TBB have clients, neither is sized.
void follow_if_tbb(const struct image *image);

// Call from on_load_notice.
void size_if_tbb_client(const void *starting);

// Changes that count, whether or not TBB is loaded yet.
EXPORT void unspin_size_tbb(int count);
