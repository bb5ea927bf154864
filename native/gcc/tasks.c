#include "gcc/tasks.h"
#include "gcc/reductions.h"

#include <string.h>

#define QUEUED_TASKS_PER_MEMBER 64
#define DEPEND_IN 1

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
    task->may_be_dropped = !request->copy; // else its body has copies to destroy
    for (size_t index = 0; index < count; index++) task->dependences[index] = decode(clauses, index);
    return task;
}

// gcc keeps the task's own copy of the event at the start of its data.
static void detach(struct task *task, uintptr_t *event) {
    task_detach(task);
    task->may_be_dropped = false; // its body may be what fulfils the event
    *event = (uintptr_t)task | OUR_EVENT;
    if (task->data) memcpy(task->data, event, sizeof *event);
}

bool gcc_fulfil(uintptr_t event) {
    if (event & OUR_EVENT) task_fulfil((struct task *)(event - OUR_EVENT));
    return event & OUR_EVENT;
}

// Whether to queue this many more tasks, rather than run them at once. The limit is libgomp's.
static bool tasks_have_room(const struct member *member, uint64_t more) {
    return member->team->tasks.unfinished + more <= (uint64_t)QUEUED_TASKS_PER_MEMBER * member->job.size;
}

void gcc_task(struct member *member, struct task_request *request, unsigned flags, void **depend, int priority,
              void *event) {
    if (unlikely(member->job.may_cancel) && !(flags & TASK_DETACH) && is_cancelled(member, CONSTRUCT_TASK_GROUP))
        return;
    request->may_defer &=
        tasks_have_room(member, 0) || task_may_await_event(member, flags & TASK_DETACH, flags & TASK_DEPEND);
    request->final = flags & TASK_FINAL;
    struct task *task = prepare(member, request, flags & TASK_DEPEND ? depend : NULL);
    if (unlikely(flags & TASK_DETACH)) detach(task, event);
    task->priority = priority;
    task_submit(member, task);
}

static void do_nothing(void *data) { (void)data; }

void gcc_empty_task(struct member *member, void **depend, bool is_deferred) {
    struct task_request request = {.body = do_nothing, .may_defer = is_deferred};
    task_submit(member, prepare(member, &request, depend));
}

void gcc_taskloop(struct member *member, struct task_request request, unsigned flags, uint64_t parts,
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
        part->may_be_dropped = !request.copy;
        memcpy(part->data, bounds, sizeof bounds); // gcc keeps them at the start of the task's data
        task_submit(member, part);
    }
    if (!(flags & TASKLOOP_NOGROUP)) task_group_end(member);
}
