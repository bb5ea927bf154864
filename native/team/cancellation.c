#include "team/cancellation.h"
#include "team/tree.h"

// A work-sharing construct's own group is not one that the program can name.
static struct task_group *named_group(struct task_group *group) {
    return group && group->is_implicit && group->outer ? group->outer : group;
}

static bool group_is_cancelled(struct task_group *group) { return group && named_group(group)->is_cancelled; }

static bool region_is_cancelled(const struct member *member) {
    return member->team->cancellation.region_phase >= member->job.phase;
}

void cancel(struct member *member, enum construct construct) {
    struct cancellation *state = &member->team->cancellation;
    struct task_group *group = named_group(member->tasks.running->group);
    if (construct == CONSTRUCT_LOOP) state->loop_phase = member->phase;
    if (construct == CONSTRUCT_TASK_GROUP && group) group->is_cancelled = true;
    if (construct != CONSTRUCT_REGION || region_is_cancelled(member)) return;
    state->region_phase = member->phase;
    for (unsigned id = 0; id < member->job.size; id++) ring(&member->team->members[id]->bell);
}

bool is_cancelled(const struct member *member, enum construct construct) {
    if (construct == CONSTRUCT_LOOP) return member->team->cancellation.loop_phase == member->phase;
    if (construct == CONSTRUCT_TASK_GROUP && group_is_cancelled(member->tasks.running->group)) return true;
    return region_is_cancelled(member);
}

bool was_cancelled_at_barrier(const struct member *member) {
    return member->job.may_cancel && region_is_cancelled(member) &&
           member->team->cancellation.region_phase < member->phase;
}

bool task_is_cancelled(const struct task *task) {
    return unlikely(task->ancestor->job.may_cancel) &&
           (group_is_cancelled(task->group) || region_is_cancelled(task->ancestor));
}

void cancellation_await_teammates(struct member *member) {
    struct cancellation *state = &member->team->cancellation;
    if (++state->members_done == member->job.size) {
        state->members_done = 0;
        state->last_phase = member->phase;
    }
    do tree_barrier(member);
    while (state->last_phase != member->phase - 1);
    work_catch_up(member);
}
