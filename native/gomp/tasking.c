// The entry points of task, taskwait, taskgroup and taskloop.
#include "gcc/tasks.h"
#include "gomp/dispatch.h"

// OMP_MAX_TASK_PRIORITY is 0 unless the user sets it.
static int allowed_priority(const struct member *member, int priority) {
    const struct host *host = host_of(member->team->plan.front);
    return priority > 0 && host->get_max_task_priority ? smaller(priority, host->get_max_task_priority()) : 0;
}

ENTRY(GOMP_task, "GOMP_2.0", void, GCC_TASK, bool may_defer, unsigned flags, void **depend, int priority, void *event) {
    struct member *member = MEMBER(GOMP_task);
    if (!member) {
        THEIRS(GOMP_task)(GCC_TASK_ARGUMENTS, may_defer, flags, depend, priority, event);
        return;
    }
    struct task_request request = {GCC_TASK_ARGUMENTS, .may_defer = may_defer};
    gcc_task(member, &request, flags, depend, unlikely(flags & TASK_PRIORITY) ? allowed_priority(member, priority) : 0,
             event);
}

// Fortran passes the event by value too.
#define FULFIL(name)                                                                                                   \
    ENTRY(name, "OMP_5.0.1", void, uintptr_t event) {                                                                  \
        const struct target *target = event & OUR_EVENT ? NULL : TARGET(name);                                         \
        target ? FUNCTION_OF(target, name)(event) : task_fulfil((struct task *)(event - OUR_EVENT));                   \
    }

FULFIL(omp_fulfill_event)
FULFIL(omp_fulfill_event_)

static void do_nothing(void *data) { (void)data; }

#define EMPTY_TASK(name, version, deferred)                                                                            \
    ENTRY(name, version, void, void **depend) {                                                                        \
        struct member *member = MEMBER(name);                                                                          \
        member ? gcc_empty_task(member, depend, deferred) : THEIRS(name)(depend);                                      \
    }

EMPTY_TASK(GOMP_taskwait_depend, "GOMP_5.0", false)
EMPTY_TASK(GOMP_taskwait_depend_nowait, "GOMP_5.1.1", true)

#define ACTION(name, version, action)                                                                                  \
    ENTRY(name, version, void, void) {                                                                                 \
        struct member *member = MEMBER(name);                                                                          \
        member ? action(member) : THEIRS(name)();                                                                      \
    }

ACTION(GOMP_taskwait, "GOMP_2.0", tasks_await_children)
ACTION(GOMP_taskyield, "GOMP_3.0", do_nothing)
ACTION(GOMP_taskgroup_start, "GOMP_4.0", task_group_begin)
ACTION(GOMP_taskgroup_end, "GOMP_4.0", task_group_end)

#define TASKLOOP(name, type, bounds)                                                                                   \
    ENTRY(name, "GOMP_4.5", void, GCC_TASK, unsigned flags, unsigned long parts, int priority, type start, type end,   \
          type step) {                                                                                                 \
        struct member *member = MEMBER(name);                                                                          \
        if (member)                                                                                                    \
            gcc_taskloop(member, (struct task_request){GCC_TASK_ARGUMENTS, .final = false}, flags, parts, bounds);     \
        else                                                                                                           \
            THEIRS(name)(GCC_TASK_ARGUMENTS, flags, parts, priority, start, end, step);                                \
    }

TASKLOOP(GOMP_taskloop, long, signed_loop(start, end, step))
TASKLOOP(GOMP_taskloop_ull, unsigned long long, unsigned_loop(flags &TASKLOOP_UPWARDS, start, end, step))
