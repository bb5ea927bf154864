// The short idle spin that an OpenBLAS gets, in case it cannot be cured.
#pragma once

#include "base/system.h"

// Call from on_load_notice. OpenBLAS reads the variable in its constructor, so it is there for that time alone.
void lend_timeout_to(const void *starting);

bool user_chose_timeout(void);
