// Which of the runtime's settings we follow, and what they come to. The tables are in catalog/openmp.py.
#pragma once

#include "kmp/runtime.h"

// Sets an obstacle for any variable that only the runtime can follow. It reads them at its first use, so call this both
// as it loads and once it has started.
void kmp_check_variables(struct kmp_runtime *kmp);

// For a runtime that has started.
void kmp_read_settings(struct kmp_runtime *kmp);
