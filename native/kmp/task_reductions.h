// Reductions that tasks take part in. Each member has a copy of each variable. For clang's code the runtime combines
// them as the task group ends, in the order of the members.
#pragma once

#include "team/team.h"

void kmp_end_task_group(struct member *member);
