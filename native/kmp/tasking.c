// The entry points of task, taskwait, taskgroup and taskloop.
#include "gcc/tasks.h"
#include "kmp/serve.h"
#include "kmp/task_reductions.h"

#include <sched.h>
#include <stdlib.h>

#define TASKLOOP_PARTS_PER_MEMBER 10
#define PROXY_BYTES 64 // more than the runtime's own part of a task
#define TARGET_NAP_NS (50 * (uint64_t)1000000)
#define QUEUED_TASKS_PER_MEMBER 256
// Tells an event of ours from the runtime's, and from those that gcc's code gets.
#define OUR_KMP_EVENT 2

enum { KMP_TASK_FINAL = 1 << 1, KMP_TASK_HAS_DESTRUCTORS = 1 << 3 };
enum { DEPEND_IN = 1, DEPEND_ALL_MEMORY = 0x80 };
enum { BY_DEFAULT, BY_GRAINSIZE, BY_NUM_TASKS };

// The start of what the compiler fills in. Private variables follow, and then the pointers to shared ones.
struct kmp_task;
typedef int32_t (*task_routine)(int32_t thread, struct kmp_task *);
struct kmp_task {
    void *shared;
    task_routine routine;
    int32_t part;
    task_routine destructors;
};

struct kmp_dependence {
    uintptr_t address;
    size_t length;
    uint8_t flags;
};

// The program gets an event before its task is submitted. Of submitting and fulfilling, the second frees it.
struct event {
    struct task *task;
    _Atomic bool is_half_done;
};

static void advance(struct event *event) {
    if (!atomic_exchange(&event->is_half_done, true)) return;
    task_fulfil(event->task);
    free(event);
}

static bool fulfil_if_ours(uintptr_t handle) {
    if (gcc_fulfil(handle)) return true;
    if (handle & OUR_KMP_EVENT) advance((struct event *)(handle - OUR_KMP_EVENT));
    return handle & OUR_KMP_EVENT;
}

// Ours, just before the compiler's part.
struct header {
    _Alignas(64) size_t size; // of the whole block
    void *block;
    const struct kmp_runtime *kmp; // once submitted; the thread's innermost team may be another runtime's
    struct event *event;           // of a detached task
    int32_t flags;
    bool has_begun, is_target;
    bool continues;           // an untied task submits itself again at each point where it could move
    struct settings settings; // to go back to, after a task that the program runs itself
};

static struct header *header_of(struct kmp_task *task) { return (struct header *)task - 1; }

static struct kmp_task *allocate_task(size_t size, int32_t flags) {
    void *block = allocate_unaligned(size + _Alignof(struct header));
    struct header *header = (void *)(((uintptr_t)block + _Alignof(struct header) - 1) & -_Alignof(struct header));
    *header = (struct header){.size = size, .block = block, .flags = flags};
    return (struct kmp_task *)(header + 1);
}

static struct kmp_task *new_task(int32_t flags, size_t task_size, size_t shared_size, task_routine routine) {
    size_t shared_offset = (task_size + sizeof(void *) - 1) & -sizeof(void *);
    struct kmp_task *task = allocate_task(sizeof(struct header) + shared_offset + shared_size, flags);
    task->shared = shared_size ? (char *)task + shared_offset : NULL;
    task->routine = routine;
    task->part = 0;
    return task;
}

static uintptr_t new_event(struct kmp_task *task) {
    return (uintptr_t)(header_of(task)->event = allocate_unaligned(sizeof(struct event))) | OUR_KMP_EVENT;
}

static void finish(const struct kmp_runtime *kmp, struct kmp_task *task) {
    struct header *header = header_of(task);
    int32_t thread = kmp->thread_number(NULL);
    while (header->continues) {
        header->continues = false;
        task->routine(thread, task);
    }
    if (header->flags & KMP_TASK_HAS_DESTRUCTORS) task->destructors(thread, task);
    free(header->block);
}

// What a proxy shares. The runtime frees it with the proxy.
struct target {
    struct kmp_task *task;
    _Atomic uint32_t *has_ended; // on the member's stack
};

static int32_t finish_for_runtime(int32_t thread, struct kmp_task *proxy) {
    (void)thread;
    const struct target *target = proxy->shared;
    finish(header_of(target->task)->kmp, target->task);
    *target->has_ended = true;
    futex_wake(target->has_ended, 1);
    return 0;
}

// The runtime runs a target on a hidden thread of its own, outside the team. The member waits for that.
static void finish_target(const struct kmp_runtime *kmp, struct kmp_task *task) {
    struct kmp_task *(*create)(SITE, int32_t flags, size_t size, size_t shared, task_routine, int64_t device) =
        entry_named("__kmpc_omp_target_task_alloc")->theirs[kmp->index];
    int32_t (*start)(SITE, struct kmp_task *) = entry_named("__kmpc_omp_task")->theirs[kmp->index];
    int32_t (*await)(SITE) = entry_named("__kmpc_omp_taskwait")->theirs[kmp->index];
    int32_t thread = kmp->thread_number(NULL);
    struct kmp_task *proxy = create(NULL, thread, 0, PROXY_BYTES, sizeof(struct target), finish_for_runtime, -1);
    _Atomic uint32_t has_ended = false;
    *(struct target *)proxy->shared = (struct target){task, &has_ended};
    start(NULL, thread, proxy);
    // The runtime's wait spins, on a CPU that the hidden thread may need. But a runtime may also leave the task until
    // that wait, so the sleep is brief.
    if (!has_ended) {
        futex_wait(&has_ended, false, TARGET_NAP_NS);
        sched_yield(); // waking may have displaced that thread before it told the runtime
    }
    await(NULL, thread);
}

static struct kmp_task *as_target(struct kmp_task *task) {
    header_of(task)->is_target = true;
    return task;
}

static void run(void *pointer) {
    struct kmp_task *task = *(struct kmp_task **)pointer;
    header_of(task)->has_begun = true;
    // One without a routine stands for `taskwait nowait`.
    header_of(task)->continues = task->routine && (header_of(task)->event ||
                                                   !task_is_cancelled(kmp_member(header_of(task)->kmp)->tasks.running));
    (unlikely(header_of(task)->is_target) ? finish_target : finish)(header_of(task)->kmp, task);
}

static void do_nothing(void *data) { (void)data; }

#define DEPENDENCES                                                                                                    \
    int32_t first_count, const struct kmp_dependence *first, int32_t second_count, const struct kmp_dependence *second
#define DEPENDENCE_ARGUMENTS first_count, first, second_count, second

// Anything but `in` counts as a write, which is a legal order.
static void spawn(struct member *member, struct task_request request, struct event *event, DEPENDENCES) {
    request.dependence_count = first_count + second_count;
    struct task *task = task_create(member, &request);
    for (int32_t i = 0; i < first_count + second_count; i++) {
        const struct kmp_dependence *given = i < first_count ? &first[i] : &second[i - first_count];
        bool is_all = given->flags & DEPEND_ALL_MEMORY || given->address == UINTPTR_MAX;
        task->dependences[i] = (struct dependence){.address = is_all ? NULL : (void *)given->address,
                                                   .writes = is_all || given->flags != DEPEND_IN};
    }
    if (unlikely(event)) {
        task->deferred |= !request.data; // a stand-in, even under a final task
        task_detach(event->task = task);
        advance(event);
    }
    task_submit(member, task);
}

// An empty task stands for one whose body has run, until the event comes.
static void stand_in(struct member *member, struct event *event, DEPENDENCES) {
    spawn(member, (struct task_request){.body = do_nothing}, event, DEPENDENCE_ARGUMENTS);
}

static int32_t submit(struct member *member, struct kmp_task *task, bool may_defer, DEPENDENCES) {
    struct header *header = header_of(task);
    if (header->has_begun) {
        header->continues = true;
        return 0;
    }
    uint64_t size = member->job.size;
    may_defer &= header->is_target || (size > 1 && member->team->tasks.unfinished < QUEUED_TASKS_PER_MEMBER * size) ||
                 task_may_await_event(member, header->event, first_count + second_count);
    header->kmp = kmp_of(member);
    struct task_request request = {.body = run,
                                   .data = &task,
                                   .size = sizeof task,
                                   .alignment = _Alignof(void *),
                                   .may_defer = may_defer,
                                   .final = header->flags & KMP_TASK_FINAL};
    // The body of a final task's child runs at once, but its creator does not wait for the event.
    struct event *event = header->event;
    bool completes_later = event && member->tasks.running->final;
    spawn(member, request, completes_later ? NULL : event, DEPENDENCE_ARGUMENTS);
    if (completes_later) stand_in(member, event, DEPENDENCE_ARGUMENTS);
    return 0;
}

// Between these two the program runs the task itself.
static void begin_undeferred(struct member *member, struct kmp_task *task) {
    struct header *header = header_of(task);
    header->has_begun = true;
    kmp_of(member)->front.read_settings(&kmp_of(member)->front, &header->settings);
    struct task *record =
        task_create(member, &(struct task_request){.body = do_nothing, .final = header->flags & KMP_TASK_FINAL});
    record->runner = member;
    member->tasks.running = record;
}

static void end_undeferred(struct member *member, struct kmp_task *task) {
    struct settings settings = header_of(task)->settings;
    struct event *event = header_of(task)->event;
    finish(kmp_of(member), task);
    apply_settings(&kmp_of(member)->front, &settings);
    struct task *record = member->tasks.running;
    member->tasks.running = record->parent;
    task_submit(member, record);
    if (event) stand_in(member, event, 0, NULL, 0, NULL);
}

typedef void (*task_copier)(struct kmp_task *to, struct kmp_task *from, int32_t is_last);

// The bounds are inclusive, and lie inside `pattern`. `amount` is what the clause gave. The cuts are LLVM's.
static void run_taskloop(struct member *member, struct kmp_task *pattern, bool may_defer, uint64_t *lower,
                         uint64_t *upper, int64_t step, bool has_group, int32_t clause, uint64_t amount, bool is_strict,
                         task_copier copy) {
    uint64_t left = (step < 0 ? (*lower - *upper) / -(uint64_t)step : (*upper - *lower) / step) + 1, start = *lower;
    if (clause == BY_DEFAULT) amount = (uint64_t)TASKLOOP_PARTS_PER_MEMBER * member->job.size;
    if (!amount) amount = 1;
    is_strict &= clause == BY_GRAINSIZE;
    uint64_t parts = clause != BY_GRAINSIZE ? smaller(amount, left) : amount > left ? 1 : left / amount;
    const struct header *header = header_of(pattern);
    if (has_group) task_group_begin(member);
    while (left) {
        uint64_t length = is_strict ? smaller(amount, left) : (left - 1) / parts-- + 1;
        struct kmp_task *part = allocate_task(header->size, header->flags);
        memcpy(part, pattern, header->size - sizeof *header);
#define IN_PART(pointer) ((void *)((char *)part + ((char *)(pointer) - (char *)pattern)))
        if (pattern->shared) part->shared = IN_PART(pattern->shared);
        *(uint64_t *)IN_PART(lower) = start;
        start += length * step;
        *(uint64_t *)IN_PART(upper) = start - step;
        left -= length;
        if (copy) copy(part, pattern, !left);
        submit(member, part, may_defer, 0, NULL, 0, NULL);
    }
    finish(kmp_of(member), pattern);
    if (has_group) task_group_end(member);
}

#define TASK SITE, struct kmp_task *task
#define TASKLOOP                                                                                                       \
    TASK, int32_t may_defer, uint64_t *lower, uint64_t *upper, int64_t step, int32_t no_group, int32_t clause,         \
        uint64_t amount
#define TASKLOOP_ARGUMENTS location, thread, task, may_defer, lower, upper, step, no_group, clause, amount
#define AWAIT_DEPENDENCES spawn(member, (struct task_request){.body = do_nothing}, NULL, DEPENDENCE_ARGUMENTS)

// clang-format off
IN_TEAM(__kmpc_omp_task_alloc, struct kmp_task *, (SITE, int32_t flags, size_t size, size_t shared, task_routine routine),
        (location, thread, flags, size, shared, routine), new_task(flags, size, shared, routine))
IN_TEAM(__kmpc_omp_target_task_alloc, struct kmp_task *,
        (SITE, int32_t flags, size_t size, size_t shared, task_routine routine, int64_t device),
        (location, thread, flags, size, shared, routine, device), as_target(new_task(flags, size, shared, routine)))
IN_TEAM(__kmpc_omp_task, int32_t, (TASK), (location, thread, task), submit(member, task, true, 0, NULL, 0, NULL))
IN_TEAM(__kmpc_omp_task_with_deps, int32_t, (TASK, DEPENDENCES), (location, thread, task, DEPENDENCE_ARGUMENTS),
        submit(member, task, true, DEPENDENCE_ARGUMENTS))
IN_TEAM(__kmpc_omp_task_begin_if0, void, (TASK), (location, thread, task), begin_undeferred(member, task))
IN_TEAM(__kmpc_omp_task_complete_if0, void, (TASK), (location, thread, task), end_undeferred(member, task))
IN_TEAM(__kmpc_omp_wait_deps, void, (SITE, DEPENDENCES), (location, thread, DEPENDENCE_ARGUMENTS), AWAIT_DEPENDENCES)
IN_TEAM(__kmpc_omp_taskwait_deps_51, void, (SITE, DEPENDENCES, int32_t no_wait),
        (location, thread, DEPENDENCE_ARGUMENTS, no_wait), AWAIT_DEPENDENCES)
AT_SITE(__kmpc_omp_taskwait, int32_t, (tasks_await_children(member), 0))
IN_TEAM(__kmpc_omp_taskyield, int32_t, (SITE, int32_t part), (location, thread, part), (tasks_yield(member), 0))
AT_SITE(__kmpc_taskgroup, void, task_group_begin(member))
AT_SITE(__kmpc_end_taskgroup, void, kmp_end_task_group(member))
IN_TEAM(__kmpc_taskloop, void, (TASKLOOP, task_copier copy), (TASKLOOP_ARGUMENTS, copy),
        run_taskloop(member, task, may_defer, lower, upper, step, !no_group, clause, amount, false, copy))
IN_TEAM(__kmpc_taskloop_5, void, (TASKLOOP, int32_t is_strict, task_copier copy), (TASKLOOP_ARGUMENTS, is_strict, copy),
        run_taskloop(member, task, may_defer, lower, upper, step, !no_group, clause, amount, is_strict, copy))
IN_TEAM(__kmpc_task_allow_completion_event, uintptr_t, (TASK), (location, thread, task), new_event(task))
// clang-format on

// For gcc's code, a team of one runs a task at once.
static bool may_queue(const struct member *member, unsigned flags) {
    return member->job.size > 1 || task_may_await_event(member, flags & TASK_DETACH, flags & TASK_DEPEND);
}

static int allowed_priority(MAYBE_UNUSED const struct member *member, MAYBE_UNUSED int priority) { return 0; }

// Through gcc's interface the runtime does not know `strict`.
static void fit_taskloop(const struct member *member, unsigned *flags, uint64_t *parts) {
    *flags &= ~(TASKLOOP_STRICT | (*parts ? 0 : TASKLOOP_GRAINSIZE) | (member->job.size > 1 ? 0 : TASKLOOP_IF));
    if (!*parts) *parts = (uint64_t)TASKLOOP_PARTS_PER_MEMBER * member->job.size;
}

#include "gcc/entries/tasks.h"
