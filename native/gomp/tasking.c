// The entry points of task, taskwait, taskgroup and taskloop.
#include "gomp/dispatch.h"
#include "gomp/reductions.h"

#include <string.h>

#define QUEUED_TASKS_PER_MEMBER 64
#define DEPEND_IN 1
// An event is its task's address. Ours have this bit set, to tell them from libgomp's on any thread.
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

// gcc passes {total, writers, addresses...}, or since OpenMP 5 {0, total, writers, mutexinoutset, readers,
// addresses..., depend objects...}. A depend object is {address, kind}.
static size_t dependences_in(void **clauses) { return (uintptr_t)(clauses[0] ? clauses[0] : clauses[1]); }

// mutexinoutset counts as a write, which is a legal order and libgomp's. So does inoutset, which is legal too.
static struct dependence decode(void **clauses, size_t index) {
    if (clauses[0]) return (struct dependence){clauses[2 + index], .writes = index < (uintptr_t)clauses[1]};
    size_t writers = (uintptr_t)clauses[2] + (uintptr_t)clauses[3], plain = writers + (uintptr_t)clauses[4];
    if (index < plain) return (struct dependence){clauses[5 + index], .writes = index < writers};
    void **object = clauses[5 + index];
    return (struct dependence){object[0], .writes = (uintptr_t)object[1] != DEPEND_IN};
}

// `clauses` is null for a task that has no depend clause.
static inline struct task *prepare(struct member *member, struct task_request *request, void **clauses) {
    size_t count = request->dependence_count = clauses ? dependences_in(clauses) : 0;
    struct task *task = task_create(member, request);
    for (size_t index = 0; index < count; index++) task->dependences[index] = decode(clauses, index);
    return task;
}

// gcc keeps the task's own copy of the event at the start of its data.
static void detach(struct task *task, uintptr_t *event) {
    task_detach(task);
    *event = (uintptr_t)task | OUR_EVENT;
    if (task->data) memcpy(task->data, event, sizeof *event);
}

// Whether libgomp would still queue this many more tasks, rather than run them at once.
static bool tasks_have_room(const struct member *member, uint64_t more) {
    return member->team->tasks.unfinished + more <= (uint64_t)QUEUED_TASKS_PER_MEMBER * member->job.size;
}

// OMP_MAX_TASK_PRIORITY is 0 unless the user sets it.
static int allowed_priority(const struct member *member, int priority) {
    const struct host *host = host_of(member->team->plan.front);
    return priority > 0 && host->get_max_task_priority ? smaller(priority, host->get_max_task_priority()) : 0;
}

#define TASK void (*body)(void *), void *data, void (*copy)(void *, void *), long size, long alignment
#define TASK_ARGUMENTS body, data, copy, size, alignment

// Older compilers pass fewer arguments, and leave the flags for the later ones clear.
ENTRY(GOMP_task, "GOMP_2.0", void, TASK, bool may_defer, unsigned flags, void **depend, int priority, void *event) {
    struct member *member = MEMBER(GOMP_task);
    if (!member) {
        THEIRS(GOMP_task)(TASK_ARGUMENTS, may_defer, flags, depend, priority, event);
        return;
    }
    // A detached task that ran at once would hold up its creator, who may be the one to fulfil it.
    struct task_request request = {TASK_ARGUMENTS, may_defer && (tasks_have_room(member, 0) || flags & TASK_DETACH),
                                   .final = flags & TASK_FINAL};
    struct task *task = prepare(member, &request, flags & TASK_DEPEND ? depend : NULL);
    if (unlikely(flags & TASK_DETACH)) detach(task, event);
    if (unlikely(flags & TASK_PRIORITY)) task->priority = allowed_priority(member, priority);
    task_submit(member, task);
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
        struct task_request request = {.body = do_nothing, .may_defer = deferred};                                     \
        member ? task_submit(member, prepare(member, &request, depend)) : THEIRS(name)(depend);                        \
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

// `parts` is the number of tasks, or with TASKLOOP_GRAINSIZE the iterations of each. The cuts are libgomp's.
static void run_taskloop(struct member *member, struct task_request request, unsigned flags, uint64_t parts,
                         struct loop loop) {
    // gcc keeps them after the bounds, and combines nothing if there are no blocks.
    struct reductions *reductions = flags & TASKLOOP_REDUCTION ? ((struct reductions **)request.data)[2] : NULL;
    if (!loop.count) {
        if (reductions) reductions->blocks = NULL;
        return;
    }
    uint64_t grain = flags & TASKLOOP_GRAINSIZE ? (parts ? parts : 1) : 0;
    bool is_strict = grain && flags & TASKLOOP_STRICT;
    uint64_t tasks = is_strict ? (loop.count - 1) / grain + 1
                     : grain   ? loop.count / grain
                     : parts   ? parts
                               : member->job.size;
    tasks = tasks < 1 ? 1 : tasks > loop.count ? loop.count : tasks;

    uint64_t bounds[2] = {0, loop.start}, left = loop.count;
    request.final = flags & TASK_FINAL;
    request.may_defer = flags & TASKLOOP_IF && tasks_have_room(member, tasks);
    if (!(flags & TASKLOOP_NOGROUP)) task_group_begin(member);
    if (reductions) reductions_register(member, reductions);
    for (uint64_t task = 0; task < tasks; task++) {
        uint64_t length = is_strict ? smaller(grain, left) : loop.count / tasks + (task < loop.count % tasks);
        left -= length;
        bounds[0] = bounds[1];
        bounds[1] = grain && !is_strict && tasks == 1 ? loop.end : bounds[0] + length * loop.step;
        struct task *part = task_create(member, &request);
        memcpy(part->data, bounds, sizeof bounds); // gcc keeps them at the start of the task's data
        task_submit(member, part);
    }
    if (!(flags & TASKLOOP_NOGROUP)) task_group_end(member);
}

#define TASKLOOP(name, type, bounds)                                                                                   \
    ENTRY(name, "GOMP_4.5", void, TASK, unsigned flags, unsigned long parts, int priority, type start, type end,       \
          type step) {                                                                                                 \
        struct member *member = MEMBER(name);                                                                          \
        if (member)                                                                                                    \
            run_taskloop(member, (struct task_request){TASK_ARGUMENTS, .final = false}, flags, parts, bounds);         \
        else                                                                                                           \
            THEIRS(name)(TASK_ARGUMENTS, flags, parts, priority, start, end, step);                                    \
    }

TASKLOOP(GOMP_taskloop, long, signed_loop(start, end, step))
TASKLOOP(GOMP_taskloop_ull, unsigned long long, unsigned_loop(flags &TASKLOOP_UPWARDS, start, end, step))
