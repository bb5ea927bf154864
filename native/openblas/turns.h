// What a thread does at each turn of one of OpenBLAS's waits.
#pragma once

#include "base/system.h"

// Reads the settings that a copy's waits will follow. Call before they are redirected.
void choose_policy(size_t copy);
