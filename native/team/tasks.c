#include "team/dependences.h"
#include "team/team.h"

#include <stdlib.h>
#include <string.h>

static struct task_queue *lock_queue(struct member *member) {
    mutex_lock(&member->team->tasks.lock, &member->wait_policy);
    return &member->team->tasks;
}

static void poke(struct member *member) {
    member->poked = true;
    ring(&member->bell);
}

static void set_idle(struct member *member, bool idle) {
    member->team->tasks.idle_members += idle - member->tasks.idle;
    member->tasks.idle = idle;
}

static void enqueue(struct member *member, struct task *task) {
    struct team *team = member->team;
    struct task_queue *queue = &team->tasks;
    task->older = queue->newest;
    while (unlikely(task->priority) && task->older && task->older->priority < task->priority) {
        task->newer = task->older;
        task->older = task->older->older;
    }
    *(task->older ? &task->older->newer : &queue->oldest) = task;
    *(task->newer ? &task->newer->older : &queue->newest) = task;

    // Members wait without registering, so the first task of a phase has to tell them all.
    bool is_first = queue->phase != member->phase;
    queue->phase = member->phase;
    for (unsigned step = 1; step < member->job.size && (is_first || queue->idle_members); step++) {
        struct member *teammate = team->members[(member->id + step) % member->job.size];
        if (!is_first && !teammate->tasks.idle) continue;
        set_idle(teammate, false);
        poke(teammate);
        if (!is_first) break;
    }
    if (task->parent->runner && task->parent->runner != member) poke(task->parent->runner);
    if (task->group && task->group->waiter) poke(task->group->waiter);
}

static void dequeue(struct task_queue *queue, struct task *task) {
    *(task->older ? &task->older->newer : &queue->oldest) = task->newer;
    *(task->newer ? &task->newer->older : &queue->newest) = task->older;
}

static void release(struct task *task) {
    if (atomic_fetch_sub(&task->references, 1) == 1) free(task);
}

// Needs the lock.
static void retire(struct member *member, struct task *task) {
    task->runner = NULL;
    dependences_remove(task);
    for (size_t i = 0; i < task->successor_count; i++) {
        struct task *successor = task->successors[i];
        if (--successor->blockers) continue;
        if (successor->deferred)
            enqueue(member, successor);
        else
            poke(successor->parent->runner);
    }
    free(task->successors);
    if (task->deferred) {
        member->team->tasks.unfinished--;
        if (!--task->parent->unfinished_children && task->parent->runner) poke(task->parent->runner);
        if (task->group && !--task->group->unfinished && task->group->waiter) poke(task->group->waiter);
        if (!--task->ancestor->tasks.unfinished_descendants) poke(task->ancestor);
        release(task->parent);
    }
    release(task);
}

// Each task has its own copy of the settings.
static void execute(struct member *member, struct task *task) {
    const struct front *front = member->team->plan.front;
    struct member *previous_member = current_member;
    struct task *previous_task = member->tasks.running;
    struct settings previous_settings;
    front->read_settings(front, &previous_settings);
    if (task->deferred) {
        if (!same_settings(&task->settings, &previous_settings)) apply_settings(front, &task->settings);
        current_member = member;
    }
    member->tasks.running = task;
    if (likely(!task->may_be_dropped || !task_is_cancelled(task))) task->body(task->data);
    member->tasks.running = previous_task;
    current_member = previous_member;
    apply_settings(front, &previous_settings);
}

// Needs the lock, and drops it meanwhile.
static void run_queued(struct member *member, struct task *task) {
    dequeue(&member->team->tasks, task);
    set_idle(member, false);
    task->runner = member;
    mutex_unlock(&member->team->tasks.lock);
    execute(member, task);
    lock_queue(member);
    if (likely(!task->awaited_events)) {
        retire(member, task);
        return;
    }
    task->runner = NULL;
    task->body_has_ended = true;
}

void task_detach(struct task *task) {
    task->detached = true;
    task->awaited_events = 1;
    task->ancestor->team->tasks.awaited_events++;
}

void task_fulfil(struct task *task) {
    // The ancestor cannot leave its phase before the task is complete, so it can stand for the calling thread.
    struct member *ancestor = task->ancestor;
    mutex *lock = &ancestor->team->tasks.lock;
    mutex_lock(lock, NULL);
    if (!task->awaited_events) fatal("the event of a detached OpenMP task was fulfilled twice");
    task->awaited_events = 0;
    ancestor->team->tasks.awaited_events--;
    if (task->body_has_ended) {
        retire(ancestor, task);
        poke(ancestor);
    } else if (!task->deferred && task->runner) {
        poke(task->runner);
    }
    mutex_unlock(lock);
}

bool task_may_await_event(const struct member *member, bool is_detached, bool has_dependences) {
    return is_detached || (has_dependences && member->team->tasks.awaited_events);
}

static bool is_within(const struct task *task, const struct task_group *group) {
    const struct task_group *own = task->group;
    while (own && own != group) own = own->outer;
    return own != NULL;
}

// The newest of the most urgent among the tasks that may run under a suspended one.
static struct task *pick_descendant(const struct task_queue *queue, const struct task *suspended,
                                    const struct task_group *group) {
    struct task *best = NULL;
    for (struct task *task = queue->newest; task; task = task->older) {
        if (task->parent != suspended && !(group && is_within(task, group))) continue;
        if (!best || task->priority > best->priority) best = task;
        if (best->priority == queue->oldest->priority) break;
    }
    return best;
}

// Needs the lock. A suspended task lets its thread run only its descendants.
// With no `suspended` task the member is at a barrier, and takes the oldest of all.
static void run_until_zero(struct member *member, const unsigned *counter, const struct task *suspended,
                           const struct task_group *group) {
    struct task_queue *queue = &member->team->tasks;
    while (*counter) {
        struct task *task = suspended ? pick_descendant(queue, suspended, group) : queue->oldest;
        if (task) {
            run_queued(member, task);
            continue;
        }
        set_idle(member, !suspended);
        member->poked = false;
        mutex_unlock(&queue->lock);
        WAIT_UNTIL(&member->bell, &member->wait_policy, member->poked);
        lock_queue(member);
    }
    set_idle(member, false);
    // The loop may have used up the poke that asks for help at the next barrier.
    member->tasks.must_check = true;
}

void tasks_help(struct member *member) {
    struct task_queue *queue = lock_queue(member);
    // Tasks of a later phase wait until this member has got there too.
    while (queue->phase == member->phase && queue->oldest) run_queued(member, queue->oldest);
    set_idle(member, queue->phase == member->phase);
    member->poked = false;
    if (queue->phase != member->phase) member->tasks.must_check = true;
    mutex_unlock(&queue->lock);
}

void tasks_finish_descendants(struct member *member) {
    struct task_queue *queue = lock_queue(member);
    run_until_zero(member, &member->tasks.unfinished_descendants, NULL, NULL);
    member->tasks.must_check = false;
    if (queue->phase == member->phase) member->poked = true;
    mutex_unlock(&queue->lock);
}

void tasks_await_children(struct member *member) {
    struct task *task = member->tasks.running;
    struct task_queue *queue = lock_queue(member);
    run_until_zero(member, &task->unfinished_children, task, NULL);
    mutex_unlock(&queue->lock);
}

void tasks_yield(struct member *member) {
    struct task_queue *queue = lock_queue(member);
    struct task *task = pick_descendant(queue, member->tasks.running, NULL);
    if (task) run_queued(member, task);
    mutex_unlock(&queue->lock);
}

void task_group_begin(struct member *member) {
    struct task_group *group = allocate_unaligned(sizeof *group);
    group->outer = member->tasks.running->group;
    member->tasks.running->group = group;
}

void task_group_end(struct member *member) {
    struct task *task = member->tasks.running;
    struct task_group *group = task->group;
    struct task_queue *queue = lock_queue(member);
    group->waiter = member;
    run_until_zero(member, &group->unfinished, task, group);
    mutex_unlock(&queue->lock);
    task->group = group->outer;
    free(group);
}

struct task *task_create(struct member *member, const struct task_request *request) {
    struct task *parent = member->tasks.running;
    bool deferred = request->may_defer && !parent->final;
    size_t header_size = sizeof(struct task) + request->dependence_count * sizeof(struct dependence);
    bool needs_copy = deferred || request->copy;
    size_t alignment = request->alignment ? request->alignment : 1;
    struct task *task = malloc(header_size + (needs_copy ? request->size + alignment : 0));
    if (!task) fatal("out of memory creating an OpenMP task");
    *task = (struct task){.body = request->body,
                          .data = request->data,
                          .parent = parent,
                          .group = parent->group,
                          .ancestor = parent->ancestor,
                          .final = request->final || parent->final,
                          .deferred = deferred,
                          .references = 1,
                          .dependence_count = request->dependence_count,
                          .dependences = (struct dependence *)(task + 1)};
    if (needs_copy) task->data = (void *)(((uintptr_t)task + header_size + alignment - 1) & -alignment);
    if (request->copy)
        request->copy(task->data, request->data);
    else if (needs_copy && request->size)
        memcpy(task->data, request->data, request->size);
    return task;
}

static void run_at_once(struct member *member, struct task *task) {
    struct task_queue *queue = &member->team->tasks;
    task->runner = member;
    if (task->dependence_count) {
        lock_queue(member);
        dependences_add(queue, task);
        run_until_zero(member, &task->blockers, task->parent, NULL);
        mutex_unlock(&queue->lock);
    }
    execute(member, task);
    if (!task->dependence_count && !task->detached && task->references == 1) {
        free(task);
        return;
    }
    lock_queue(member);
    if (task->detached) run_until_zero(member, &task->awaited_events, task->parent, NULL);
    retire(member, task);
    mutex_unlock(&queue->lock);
}

void task_submit(struct member *member, struct task *task) {
    struct task *parent = task->parent;
    if (!task->deferred) {
        run_at_once(member, task);
        return;
    }
    // A guest may go on to wait for this task, while its carrier's member would be the one to run it.
    if (unlikely(loan_is_away(&member->loan))) come_home();
    const struct front *front = member->team->plan.front;
    front->read_settings(front, &task->settings);
    struct task_queue *queue = lock_queue(member);
    queue->unfinished++;
    parent->references++;
    parent->unfinished_children++;
    if (task->group) task->group->unfinished++;
    task->ancestor->tasks.unfinished_descendants++;
    if (task->dependence_count) dependences_add(queue, task);
    if (!task->blockers) enqueue(member, task);
    member->tasks.must_check = true;
    mutex_unlock(&queue->lock);
}
