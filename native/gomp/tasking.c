// libgomp's rules for tasks.
#include "gcc/tasks.h"
#include "gomp/serve.h"

// libgomp queues tasks even in a team of one.
static bool may_queue(MAYBE_UNUSED const struct member *member, MAYBE_UNUSED unsigned flags) { return true; }

// OMP_MAX_TASK_PRIORITY is 0 unless the user sets it.
static int allowed_priority(const struct member *member, int priority) {
    const struct host *host = host_of(member->team->plan.front);
    return priority > 0 && host->get_max_task_priority ? smaller(priority, host->get_max_task_priority()) : 0;
}

// gcc_taskloop's cuts are libgomp's already.
static void fit_taskloop(MAYBE_UNUSED const struct member *member, MAYBE_UNUSED unsigned *flags,
                         MAYBE_UNUSED uint64_t *parts) {}

static bool fulfil_if_ours(uintptr_t event) { return gcc_fulfil(event); }

#include "gcc/entries/tasks.h"

SERVE(GOMP_taskwait_depend_nowait, "GOMP_5.1.1", void, (void **depend), (depend), gcc_empty_task(member, depend, true))
