// The entry points of task, taskwait, taskgroup, taskloop and task reductions. The front's rules are declared below.
#include "gcc/entries/serve.h"
#include "gcc/loops.h"
#include "gcc/reductions.h"
#include "gcc/tasks.h"

// False if the runtime would run the task at once, whatever its `if` clause says.
static bool may_queue(const struct member *member, unsigned flags);
static int allowed_priority(const struct member *member, int priority);
// Changes gcc_taskloop's arguments to what the runtime takes them for.
static void fit_taskloop(const struct member *member, unsigned *flags, uint64_t *parts);
// False if the event is the runtime's own.
static bool fulfil_if_ours(uintptr_t event);

static void serve_task(struct member *member, struct task_request *request, unsigned flags, void **depend, int priority,
                       void *event) {
    request->may_defer &= may_queue(member, flags);
    gcc_task(member, request, flags, depend, unlikely(flags & TASK_PRIORITY) ? allowed_priority(member, priority) : 0,
             event);
}

static void serve_taskloop(struct member *member, struct task_request request, unsigned flags, uint64_t parts,
                           struct loop loop) {
    fit_taskloop(member, &flags, &parts);
    gcc_taskloop(member, request, flags, parts, loop);
}

// How the entry points begin, and with that a task_request.
#define GCC_TASK void (*body)(void *), void *data, void (*copy)(void *, void *), long size, long alignment
#define GCC_TASK_ARGUMENTS body, data, copy, size, alignment

#define GCC_TASKLOOP(name, type, bounds)                                                                               \
    SERVE(name, "GOMP_4.5", void,                                                                                      \
          (GCC_TASK, unsigned flags, unsigned long parts, int priority, type start, type end, type step),              \
          (GCC_TASK_ARGUMENTS, flags, parts, priority, start, end, step),                                              \
          serve_taskloop(member, (struct task_request){GCC_TASK_ARGUMENTS, .final = false}, flags, parts, bounds))

// clang-format off
SERVE(GOMP_task, "GOMP_2.0", void, (GCC_TASK, bool may_defer, unsigned flags, void **depend, int priority, void *event),
      (GCC_TASK_ARGUMENTS, may_defer, flags, depend, priority, event),
      serve_task(member, &(struct task_request){GCC_TASK_ARGUMENTS, .may_defer = may_defer}, flags, depend, priority,
                 event))
SERVE_PLAIN(GOMP_taskwait, "GOMP_2.0", void, tasks_await_children(member))
SERVE(GOMP_taskwait_depend, "GOMP_5.0", void, (void **depend), (depend), gcc_empty_task(member, depend, false))
SERVE_PLAIN(GOMP_taskyield, "GOMP_3.0", void, 0)
SERVE_PLAIN(GOMP_taskgroup_start, "GOMP_4.0", void, task_group_begin(member))
SERVE_PLAIN(GOMP_taskgroup_end, "GOMP_4.0", void, task_group_end(member))
GCC_TASKLOOP(GOMP_taskloop, long, signed_loop(start, end, step))
GCC_TASKLOOP(GOMP_taskloop_ull, ull, unsigned_loop(flags & TASKLOOP_UPWARDS, start, end, step))

// Fortran passes the event by value too.
SERVE_ANYWHERE(omp_fulfill_event, "OMP_5.0.1", (uintptr_t event), (event), fulfil_if_ours(event))
SERVE_ANYWHERE(omp_fulfill_event_, "OMP_5.0.1", (uintptr_t event), (event), fulfil_if_ours(event))

SERVE(GOMP_task_reduction_remap, "GOMP_5.0", void, (size_t count, size_t originals, void **addresses),
      (count, originals, addresses), reductions_remap(member, count, originals, addresses))
SERVE(GOMP_taskgroup_reduction_register, "GOMP_5.0", void, (struct reductions *reductions), (reductions),
      reductions_register(member, reductions))
SERVE_ANYWHERE(GOMP_taskgroup_reduction_unregister, "GOMP_5.0", (struct reductions *reductions), (reductions),
               reductions_unregister(reductions))
SERVE(GOMP_workshare_task_reduction_unregister, "GOMP_5.0", void, (bool cancelled), (cancelled),
      reductions_unregister_together(member))
// clang-format on
