// Decides whether a copy of a described library gets our waits and guards, and says what came of it.
#pragma once

#include "base/system.h"

// Call from on_load_notice.
void cure_if_described(const void *starting);

// The path of a loaded copy, by its number from 0. Empty where the number is unused, and null after the last.
EXPORT const char *unspin_copy_path(size_t number);

// Both return the number of waits, or 0 with the reason in `refusal`, which holds `size` bytes. Where its calls
// are not guarded, a second line gives the reason for that.
// For unspin.enable(): cures a loaded copy, if it is not cured yet. Any other library has no reason.
EXPORT long unspin_cure_copy(const char *path, char *refusal, size_t size);
// For --dry-run: what would come of loading this file.
EXPORT long unspin_examine_copy(const char *path, char *refusal, size_t size);

// Whether its idle threads are known to wait in our code. On aarch64 their loop may have no pause to redirect.
EXPORT int unspin_onnx_runtime_gives_way(void);
