// Tasks as gcc's code describes them, whichever runtime it is bound to.
#pragma once

#include "team/team.h"

// An event is its task's address. Ours have this bit set, to tell them from the runtime's on any thread.
#define OUR_EVENT 1

enum task_flags {
    TASK_FINAL = 1 << 1,
    TASK_DEPEND = 1 << 3,
    TASK_PRIORITY = 1 << 4,
    TASKLOOP_UPWARDS = 1 << 8,
    TASKLOOP_GRAINSIZE = 1 << 9,
    TASKLOOP_IF = 1 << 10,
    TASKLOOP_NOGROUP = 1 << 11,
    TASKLOOP_REDUCTION = 1 << 12,
    TASK_DETACH = 1 << 13,
    TASKLOOP_STRICT = 1 << 14,
};

// Older compilers pass fewer arguments, and leave the flags for the later ones clear.
void gcc_task(struct member *member, struct task_request *request, unsigned flags, void **depend, int priority,
              void *event);

// False if the event is not one of gcc_task's.
bool gcc_fulfil(uintptr_t event);

// What a taskwait with a depend clause comes to.
void gcc_empty_task(struct member *member, void **depend, bool is_deferred);

// `parts` is the number of tasks, 0 for one to a member; or with TASKLOOP_GRAINSIZE, the iterations of each.
void gcc_taskloop(struct member *member, struct task_request request, unsigned flags, uint64_t parts, struct loop loop);
