#include "team/dependences.h"

#include <stdlib.h>

#define BUCKET_BITS 10

bool dependences_cover_all_memory(const struct task *task) {
    for (size_t index = 0; index < task->dependence_count; index++)
        if (!task->dependences[index].address && task->dependences[index].writes) return true;
    return false;
}

static void add_successor(struct task *earlier, struct task *later) {
    size_t count = earlier->successor_count;
    if (count && earlier->successors[count - 1] == later) return;
    bool is_full = !(count & (count - 1));
    if (is_full && !(earlier->successors = realloc(earlier->successors, (count ? 2 * count : 1) * sizeof later)))
        fatal("out of memory ordering OpenMP tasks");
    earlier->successors[earlier->successor_count++] = later;
    later->blockers++;
}

void dependences_add(struct task_queue *queue, struct task *task) {
    if (!queue->dependences) queue->dependences = allocate(sizeof *queue->dependences << BUCKET_BITS);
    for (size_t index = 0; index < task->dependence_count; index++) {
        struct dependence *added = &task->dependences[index];
        added->task = task;
        added->link = &queue->dependences[(uintptr_t)added->address * 0x9e3779b97f4a7c15u >> (64 - BUCKET_BITS)];
        added->older = *added->link;
        for (struct dependence *other = added->older; other; other = other->older) {
            if (other->address != added->address || other->task == task || other->task->parent != task->parent)
                continue;
            if (other->writes || added->writes) add_successor(other->task, task);
            // That writer already follows everything older.
            if (other->writes) break;
        }
        if (added->older) added->older->link = &added->older;
        *added->link = added;
    }
}

void dependences_remove(struct task *task) {
    for (size_t index = 0; index < task->dependence_count; index++) {
        struct dependence *removed = &task->dependences[index];
        *removed->link = removed->older;
        if (removed->older) removed->older->link = removed->link;
    }
}
