#include "kmp/task_reductions.h"
#include "kmp/runtime.h"

#include <stdlib.h>

#define COPY_ON_FIRST_USE 1

// As the compiler describes it. `initialise` and `destroy` may be null.
struct variable {
    void *shared, *original;
    size_t size;
    void (*initialise)(void *copy, void *original), (*destroy)(void *copy), (*combine)(void *into, void *copy);
    uint32_t flags;
};

// From compilers before OpenMP 5, whose `initialise` ignores the original.
struct older_variable {
    void *shared;
    size_t size;
    void (*initialise)(void *copy, void *original), (*destroy)(void *copy), (*combine)(void *into, void *copy);
    uint32_t flags;
};

// Under a `task` modifier, all members' groups share one of these, and the last to end combines it.
struct copies {
    _Atomic unsigned other_groups; // that have not ended, beside the last
    char *_Atomic by_variable_and_member[];
};

// A task group's.
struct group_reductions {
    struct copies *copies;
    size_t count;
    struct variable variables[];
};

static char *_Atomic *copies_of(const struct member *member, struct copies *copies, size_t variable) {
    return &copies->by_variable_and_member[variable * member->job.size];
}

static char *new_copy(const struct variable *variable) {
    char *copy = allocate(variable->size);
    if (variable->initialise) variable->initialise(copy, variable->original ? variable->original : variable->shared);
    return copy;
}

static void *create_copies(struct member *member, const void *argument) {
    const struct group_reductions *reductions = argument;
    struct copies *copies = allocate_unaligned(sizeof *copies + reductions->count * member->job.size * sizeof(char *));
    for (size_t i = 0; i < reductions->count; i++)
        for (unsigned id = 0; id < member->job.size && !(reductions->variables[i].flags & COPY_ON_FIRST_USE); id++)
            copies_of(member, copies, i)[id] = new_copy(&reductions->variables[i]);
    return copies;
}

static void *create_teams_copies(struct member *member, const void *reductions) {
    struct copies *copies = create_copies(member, reductions);
    copies->other_groups = member->job.size - 1;
    return copies;
}

static struct task_group *add_reductions(struct member *member, bool by_whole_team, int32_t count,
                                         const struct variable *variables) {
    if (by_whole_team) task_group_begin(member);
    struct task_group *group = member->tasks.running->group;
    if (by_whole_team && member->job.size == 1) return group;
    struct group_reductions *reductions = allocate_unaligned(sizeof *reductions + count * sizeof *variables);
    reductions->count = count;
    memcpy(reductions->variables, variables, count * sizeof *variables);
    reductions->copies = by_whole_team ? work_create_together(member, create_teams_copies, reductions)
                                       : create_copies(member, reductions);
    group->closing_reductions = reductions;
    return group;
}

static struct task_group *add_older_reductions(struct member *member, bool by_whole_team, int32_t count,
                                               const struct older_variable *older) {
    struct variable variables[count + 1];
    for (int32_t i = 0; i < count; i++, older++)
        variables[i] = (struct variable){older->shared,  NULL,           older->size, older->initialise,
                                         older->destroy, older->combine, older->flags};
    return add_reductions(member, by_whole_team, count, variables);
}

// A task names a variable by itself, or by any member's copy if its parent took part too.
static bool is_named_by(const char *address, const struct variable *variable, char *_Atomic *copies, unsigned count) {
    for (unsigned id = 0; address != variable->shared && id < count; id++)
        if (copies[id] && (uintptr_t)address - (uintptr_t)copies[id] < variable->size) return true;
    return address == variable->shared;
}

static void *own_copy(const struct member *member, const struct task_group *group, void *address) {
    if (member->job.size == 1) return address;
    for (group = group ? group : member->tasks.running->group; group; group = group->outer) {
        const struct group_reductions *reductions = group->closing_reductions;
        for (size_t i = 0; reductions && i < reductions->count; i++) {
            char *_Atomic *copies = copies_of(member, reductions->copies, i);
            if (!is_named_by(address, &reductions->variables[i], copies, member->job.size)) continue;
            if (!copies[member->id]) copies[member->id] = new_copy(&reductions->variables[i]);
            return copies[member->id];
        }
    }
    fatal("a task has in_reduction for %p, which no construct around it reduces", address);
}

static void combine_copies(const struct member *member, const struct group_reductions *reductions) {
    for (size_t i = 0; i < reductions->count; i++) {
        const struct variable *variable = &reductions->variables[i];
        for (unsigned id = 0; id < member->job.size; id++) {
            char *copy = copies_of(member, reductions->copies, i)[id];
            if (copy) variable->combine(variable->shared, copy);
            if (copy && variable->destroy) variable->destroy(copy);
            free(copy);
        }
    }
    free(reductions->copies);
}

void kmp_end_task_group(struct member *member) {
    struct group_reductions *reductions = member->tasks.running->group->closing_reductions;
    task_group_end(member);
    if (reductions && reductions->copies->other_groups-- == 0) combine_copies(member, reductions);
    free(reductions);
}

#define VARIABLES int32_t count, const struct variable *variables
#define OLDER_VARIABLES int32_t count, const struct older_variable *variables

// clang-format off
IN_TEAM(__kmpc_taskred_init, void *, (int32_t thread, VARIABLES), (thread, count, variables),
        add_reductions(member, false, count, variables))
IN_TEAM(__kmpc_taskred_modifier_init, void *, (SITE, int32_t shares_work, VARIABLES),
        (location, thread, shares_work, count, variables), add_reductions(member, true, count, variables))
IN_TEAM(__kmpc_task_reduction_init, void *, (int32_t thread, OLDER_VARIABLES), (thread, count, variables),
        add_older_reductions(member, false, count, variables))
IN_TEAM(__kmpc_task_reduction_modifier_init, void *, (SITE, int32_t shares_work, OLDER_VARIABLES),
        (location, thread, shares_work, count, variables), add_older_reductions(member, true, count, variables))
IN_TEAM(__kmpc_task_reduction_modifier_fini, void, (SITE, int32_t shares_work), (location, thread, shares_work),
        kmp_end_task_group(member))
IN_TEAM(__kmpc_task_reduction_get_th_data, void *, (int32_t thread, struct task_group *group, void *address),
        (thread, group, address), own_copy(member, group, address))
// clang-format on
