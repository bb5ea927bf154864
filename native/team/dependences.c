#include "team/dependences.h"

#include <stdlib.h>

#define BUCKET_BITS 10

static bool is_all_memory(const struct dependence *dependence) { return !dependence->address && dependence->writes; }

static struct dependence **bucket_of(const struct task_queue *queue, const void *address) {
    return &queue->dependences[(uintptr_t)address * 0x9e3779b97f4a7c15u >> (64 - BUCKET_BITS)];
}

static bool are_siblings(const struct task *one, const struct task *other) {
    return one != other && one->parent == other->parent;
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

static void follow_all_siblings(const struct task_queue *queue, struct task *task) {
    for (size_t bucket = 0; bucket < 1u << BUCKET_BITS; bucket++)
        for (struct dependence *other = queue->dependences[bucket]; other; other = other->older)
            if (are_siblings(other->task, task)) add_successor(other->task, task);
}

static void follow_last_writer_of_all_memory(const struct task_queue *queue, struct task *task) {
    struct dependence *other = *bucket_of(queue, NULL);
    while (other && !(is_all_memory(other) && are_siblings(other->task, task))) other = other->older;
    if (other) add_successor(other->task, task);
}

void dependences_add(struct task_queue *queue, struct task *task) {
    if (!queue->dependences) queue->dependences = allocate(sizeof *queue->dependences << BUCKET_BITS);
    follow_last_writer_of_all_memory(queue, task);
    for (size_t index = 0; index < task->dependence_count; index++) {
        struct dependence *added = &task->dependences[index];
        if (is_all_memory(added)) follow_all_siblings(queue, task);
        added->task = task;
        added->link = bucket_of(queue, added->address);
        added->older = *added->link;
        for (struct dependence *other = added->older; other; other = other->older) {
            if (other->address != added->address || !are_siblings(other->task, task)) continue;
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
