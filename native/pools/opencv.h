// Lets a forked child replace the threads of OpenCV's pool, which it lists but does not have.
//
// Ending them would wait for ever. So while the child, which has one thread, sets OpenCV's count to 1, OpenCV's calls
// that wait for a thread do nothing. Its next job then starts new ones. The parent does nothing at a fork.
#pragma once

#include "base/system.h"

// `address` lies in the library that holds the pool, and `throw_bad_alloc` is libstdc++'s. `may_have_threads` is false
// only before its first job. False if the library is not built as we know it.
EXPORT bool unspin_watch_opencv(const void *address, void *throw_bad_alloc, bool may_have_threads);

// Whether its pool lists threads that were lost at a fork. For a child that has just been forked, as is what follows.
EXPORT bool unspin_opencv_has_threads(void);

// Call around setNumThreads(1), which throws std::bad_alloc and ends no thread if the pool was being changed at the
// fork. Call it only if the first returns true.
EXPORT bool unspin_begin_dropping_opencv(void);
EXPORT void unspin_end_dropping_opencv(void);
