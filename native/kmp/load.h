// OMP_DYNAMIC as LLVM's runtime has it on Linux: a team gets the CPUs that other running threads leave.
#pragma once

#include "team/team.h"

// The threads that /proc shows as running, leaving out the caller and the team's workers. Up to a second old.
unsigned other_running_threads(const struct team *team);
