#include "team/tree.h"

static unsigned child_count(unsigned id, unsigned size) {
    uint64_t first = (uint64_t)id * FAN_OUT + 1;
    return first >= size ? 0 : smaller(size - first, FAN_OUT);
}

static void ring_children(struct member *member, unsigned children) {
    for (unsigned i = 0; i < children; i++) ring(&member->children[i]->bell);
}

void tree_start_children(struct member *member, const struct job *job) {
    // The job may sit in memory that is rewritten as soon as the last child has finished it.
    const struct job copy = *job;
    unsigned children = child_count(member->id, copy.size);
    if (!children) return;
    for (unsigned i = 0; i < children; i++) {
        member->children[i]->mail = copy;
        atomic_store_explicit(&member->children[i]->mail_phase, copy.phase, memory_order_release);
    }
    full_fence();
    ring_children(member, children);
}

// The last arrival of each subtree carries on upwards, so nobody waits on the way. True if it took the root to `goal`.
static bool arrive(struct member *member, uint32_t goal) {
    for (struct member *node = member; node->parent; node = node->parent) {
        unsigned children = child_count(node->id, member->job.size);
        if (!children) continue;
        if (atomic_fetch_add_explicit(&node->arrivals, 1, memory_order_acq_rel) != children) return false;
        atomic_store_explicit(&node->arrivals, 0, memory_order_relaxed);
    }
    // Sequentially consistent, which stands for the fence before a ring.
    return atomic_fetch_add(&member->team->root->arrivals, 1) + 1 == goal;
}

static bool root_reached(const struct member *root, uint32_t goal) {
    return (int32_t)(atomic_load_explicit(&root->arrivals, memory_order_acquire) - goal) >= 0;
}

void tree_dismiss(struct member *worker) {
    worker->mail = (struct job){.phase = ++worker->team->root->phase};
    worker->mail_phase = worker->mail.phase;
    ring(&worker->bell);
}

void tree_barrier(struct member *member) {
    if (unlikely(member->started_solo)) solo_give_up(member->team);
    if (unlikely(member->tasks.must_check)) tasks_finish_descendants(member);
    struct member *root = member->team->root;
    unsigned top_children = child_count(0, member->job.size);
    if (top_children) {
        uint32_t goal = member->root_arrivals += top_children + 1;
        if (arrive(member, goal)) {
            ring(&root->bell);
            ring_children(root, top_children);
        }
        // The root and its children watch the counter itself, which saves small teams a round trip.
        if (member->id <= top_children) {
            HELP_UNTIL(member, root_reached(root, goal));
        } else {
            HELP_UNTIL(member,
                       atomic_load_explicit(&member->released_phase, memory_order_acquire) == member->phase + 1);
        }
    }
    member->phase++;
    unsigned children = member->id ? child_count(member->id, member->job.size) : 0;
    if (!children) return;
    for (unsigned i = 0; i < children; i++)
        atomic_store_explicit(&member->children[i]->released_phase, member->phase, memory_order_release);
    full_fence();
    ring_children(member, children);
}

void tree_join(struct member *member) {
    if (unlikely(member->job.may_cancel)) cancellation_await_teammates(member);
    if (unlikely(member->tasks.must_check)) tasks_finish_descendants(member);
    struct member *root = member->team->root;
    uint32_t goal = member->root_arrivals += child_count(0, member->job.size);
    if (member == root) {
        HELP_UNTIL(member, root_reached(root, goal));
    } else if (arrive(member, goal)) {
        ring(&root->bell);
    }
}
