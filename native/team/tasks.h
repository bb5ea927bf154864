// Explicit tasks. One lock guards a team's queue and everything that its tasks share.
//
// A member arrives at a barrier only when every task that descends from it has finished, so barriers need not know of
// tasks, and cost nothing extra in regions without them. Members that have arrived are poked to help.
#pragma once

#include "team/front.h"
#include "wait/mutex.h"

struct member;

// One address that an unfinished task reads or writes. Writing the null address stands for omp_all_memory.
struct dependence {
    const void *address;
    bool writes;
    struct task *task;
    struct dependence *older, **link; // within a bucket
};

struct task_group {
    struct task_group *outer;
    struct member *waiter;
    unsigned unfinished;
    _Atomic bool is_cancelled;
    bool is_implicit;         // a work-sharing construct opened it, for its reductions
    void *reductions;         // the front's record of those that the group's tasks may take part in, or null
    void *closing_reductions; // likewise, of a kind that the front itself combines as the group ends
};

struct task {
    void (*body)(void *);
    void *data;
    struct task *parent;
    struct task_group *group; // the one that it counts in, or while it runs the innermost that it opened
    struct member *ancestor;  // whose implicit task it descends from
    struct member *runner;
    struct settings settings;
    bool final, deferred;
    bool may_be_dropped;           // if it is cancelled before it begins
    bool detached, body_has_ended; // the second is kept only for a detached task
    unsigned awaited_events;
    int priority; // 0, unless the front raises it before submitting
    unsigned unfinished_children;
    _Atomic unsigned references; // its own, and one for each child
    struct task *newer, *older;  // in the queue

    unsigned blockers; // unfinished tasks that it depends on
    size_t dependence_count, successor_count;
    struct dependence *dependences;
    struct task **successors;
};

struct task_queue {
    mutex lock;
    struct task *oldest, *newest; // a task of higher priority counts as older
    uint64_t phase;               // that the queued tasks belong to
    unsigned idle_members;
    _Atomic unsigned unfinished, awaited_events;
    struct dependence **dependences; // a hash table, made on first use
};

struct member_tasks {
    struct task *running;
    bool must_check; // the queue, before the next barrier: it created tasks, or may have missed a poke
    // Guarded by the queue's lock.
    bool idle;
    unsigned unfinished_descendants;
    struct task implicit;
};

struct task_request {
    void (*body)(void *);
    void *data;
    void (*copy)(void *to, void *from); // null for a plain copy
    size_t size, alignment;
    bool may_defer, final;
    size_t dependence_count;
};

// Between these two calls, the front may write to the task's data, and fills in each dependence's first two fields.
struct task *task_create(struct member *member, const struct task_request *request);
void task_submit(struct member *member, struct task *task);

// Between those calls, too: the task is complete only once its body has ended and task_fulfil has been called.
void task_detach(struct task *task);
// Any thread may call this, in a team or not.
void task_fulfil(struct task *task);
// Such a task is queued however full the queue is. Run at once, it would hold up its creator, who may owe the event.
bool task_may_await_event(const struct member *member, bool is_detached, bool has_dependences);

void tasks_await_children(struct member *member);
// Runs one child of the present task, if one is ready.
void tasks_yield(struct member *member);
void task_group_begin(struct member *member);
void task_group_end(struct member *member);

// Runs queued tasks until none is left. For a member that was poked while it waits at a barrier or for the next region.
void tasks_help(struct member *member);

// Before arriving at a barrier, if `must_check` is set.
void tasks_finish_descendants(struct member *member);
