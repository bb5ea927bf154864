#include "team/dependences.h"

#include <stdlib.h>

#define BUCKET_BITS 10
#define DEPEND_IN 1

// gcc passes {total, writers, addresses...}, or since OpenMP 5 {0, total, writers, mutexinoutset, readers,
// addresses..., depend objects...}. A depend object is {address, kind}.
size_t dependences_in(void **clauses) { return (uintptr_t)(clauses[0] ? clauses[0] : clauses[1]); }

// mutexinoutset counts as a write, which is a legal order and libgomp's.
static struct dependence decode(void **clauses, size_t index) {
    if (clauses[0]) return (struct dependence){clauses[2 + index], .writes = index < (uintptr_t)clauses[1]};
    size_t writers = (uintptr_t)clauses[2] + (uintptr_t)clauses[3], plain = writers + (uintptr_t)clauses[4];
    if (index < plain) return (struct dependence){clauses[5 + index], .writes = index < writers};
    void **object = clauses[5 + index];
    return (struct dependence){object[0], .writes = (uintptr_t)object[1] != DEPEND_IN};
}

bool dependences_cover_all_memory(void **clauses) {
    for (size_t index = 0; index < dependences_in(clauses); index++) {
        struct dependence dependence = decode(clauses, index);
        if (!dependence.address && dependence.writes) return true;
    }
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

void dependences_add(struct task_queue *queue, struct task *task, void **clauses) {
    if (!queue->dependences) queue->dependences = allocate(sizeof *queue->dependences << BUCKET_BITS);
    for (size_t index = 0; index < task->dependence_count; index++) {
        struct dependence *added = &task->dependences[index];
        *added = decode(clauses, index);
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
