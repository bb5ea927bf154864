// Tells the user's wish about waiting from a library's. ggml, for one, sets KMP_BLOCKTIME so that its workers spin.
// A library's spin time counts only where it is zero.
#pragma once

#include "loader/image.h"

// From now on, notes the variables that this client of OpenMP sets, unless it is the program itself.
void watch_wait_settings_of(const struct image *image);

// getenv, but null for a value that a library has set, here or in a parent.
const char *users_wait_setting(const char *name);

// What OMP_WAIT_POLICY asks for, as in a wait_policy.
uint64_t spin_by_wait_policy(void);
