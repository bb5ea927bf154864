#include "gcc/reductions.h"
#include "team/tree.h"

#include <stdlib.h>

// As the owner, tells our records from the runtime's.
static const char ours;

static size_t round_up(size_t size, size_t alignment) { return (size + alignment - 1) & -alignment; }

// One allocation serves a whole chain, and begins with the first link's blocks.
void *reductions_allocate(const struct reductions *link, unsigned team_size) {
    size_t size = 0, alignment = sizeof(void *);
    for (; link; link = link->next) {
        size = round_up(size, link->alignment) + link->block_size * team_size;
        if (link->alignment > alignment) alignment = link->alignment;
    }
    void *blocks;
    if (posix_memalign(&blocks, alignment, size)) fatal("out of memory for an OpenMP task reduction");
    return memset(blocks, 0, size);
}

static void assign_blocks(struct reductions *link, char *blocks, unsigned team_size) {
    for (; link; link = link->next) {
        link->blocks = (char *)round_up((uintptr_t)blocks, link->alignment);
        link->blocks_end = blocks = link->blocks + link->block_size * team_size;
        link->owner = &ours;
    }
}

void reductions_register(struct member *member, struct reductions *reductions) {
    reductions_register_together(member, reductions, reductions_allocate(reductions, member->job.size));
}

void reductions_register_together(struct member *member, struct reductions *reductions, void *blocks) {
    assign_blocks(reductions, blocks, member->job.size);
    member->tasks.running->group->reductions = reductions;
}

void run_reducing_member(void *argument) {
    struct reducing_region *region = argument;
    struct reductions *reductions = *(struct reductions **)region->data;
    struct member *member = current_member;
    task_group_begin(member);
    if (member->id == 0) {
        reductions_register(member, reductions);
        region->size = member->job.size;
    }
    member->tasks.running->group->reductions = reductions;
    tree_barrier(member);
    region->body(region->data);
    // As at the region's end, the member takes any task while it waits: its own may wait for another's.
    if (member->tasks.must_check) tasks_finish_descendants(member);
    task_group_end(member);
}

// A task names a variable by its original, or by any member's copy if its parent took part too.
static const struct reduced_variable *find_in(const struct reductions *link, const char *address) {
    bool is_copy = address >= link->blocks && address < link->blocks_end;
    for (const struct reduced_variable *variable = link->variables; variable < link->variables + link->count;
         variable++)
        if (is_copy ? variable->offset == (address - link->blocks) % link->block_size : variable->original == address)
            return variable;
    return NULL;
}

// The member's own copy, from the innermost construct that reduces the variable.
static void *remap(const struct member *member, const char *address, void **original) {
    for (const struct task_group *group = member->tasks.running->group; group; group = group->outer) {
        for (const struct reductions *link = group->reductions; link; link = link->next) {
            const struct reduced_variable *variable = find_in(link, address);
            char *block = link->blocks + member->id * link->block_size;
            if (variable) {
                if (original) *original = variable->original;
                return block + variable->offset;
            }
            // A part of an array.
            if (!original && address >= link->blocks && address < link->blocks_end)
                return block + (address - link->blocks) % link->block_size;
        }
    }
    fatal("a task has in_reduction for %p, which no construct around it reduces", (void *)address);
}

void reductions_remap(const struct member *member, size_t count, size_t originals, void **addresses) {
    for (size_t i = 0; i < count; i++)
        addresses[i] = remap(member, addresses[i], i < originals ? &addresses[count + i] : NULL);
}

// LLVM's runtime does not write the owner, and its next record may lie at the same place on the stack.
static void disown(struct reductions *link) {
    for (; link; link = link->next) link->owner = NULL;
}

bool reductions_unregister(struct reductions *reductions) {
    if (reductions->owner != &ours) return false;
    disown(reductions);
    free(reductions->blocks);
    return true;
}

void reductions_unregister_together(struct member *member) {
    struct reductions *reductions = member->tasks.running->group->reductions;
    task_group_end(member);
    disown(reductions);
    // After a cancellation, teammates may still be destroying their copies.
    if (member->job.may_cancel) tree_barrier(member);
    if (member->id == 0) free(reductions->blocks);
    tree_barrier(member);
}
