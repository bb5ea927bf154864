// Leaves a runtime to run its own regions, after a library has loaded that our teams cannot serve.
//
// Members keep state in their threads from one region to the next. So the runtime is given those very threads, in
// place of the ones that it creates.
#pragma once

#include "loader/loader.h"
#include "team/front.h"

// False if that would lose state: the workers are other runtimes' too, or this one may not be written to. Then only the
// library's own regions should pass through.
bool give_up_runtime(struct front *front, const struct provider *provider, enum counter reason);
