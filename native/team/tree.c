#include "team/tree.h"
#include "fold/hindrances.h"
#include "team/guests.h"
#include "team/width.h"

static unsigned child_count(unsigned id, unsigned width) {
    uint64_t first = (uint64_t)id * FAN_OUT + 1;
    return first >= width ? 0 : smaller(width - first, FAN_OUT);
}

static void rouse_children(struct member *member, unsigned children) {
    for (unsigned i = 0; i < children; i++) rouse(member->children[i]);
}

void tree_start_children(struct member *member, const struct job *job) {
    // The job may sit in memory that is rewritten as soon as the last child has finished it.
    const struct job copy = *job;
    member->width = copy.width;
    unsigned children = child_count(member->id, copy.width);
    if (children) {
        for (unsigned i = 0; i < children; i++) send_mail(member->children[i], &copy);
        full_fence();
        rouse_children(member, children);
    }
    if (copy.width < copy.size && !is_guest(member)) guests_start(member, &copy);
}

// The last arrival of each subtree carries on upwards, so nobody waits on the way. True if it took the root to `goal`.
static bool arrive(struct member *member, uint32_t goal) {
    for (struct member *node = member; node->parent; node = node->parent) {
        unsigned children = child_count(node->id, member->width);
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
    send_mail(worker, &(struct job){.phase = ++worker->team->root->phase});
    full_fence();
    rouse(worker);
}

static void await_release(struct member *member) {
    HELP_UNTIL(member, atomic_load_explicit(&member->released_phase, memory_order_acquire) == member->phase + 1);
}

static void await_teammates(struct member *member) {
    struct member *root = member->team->root;
    unsigned top_children = child_count(0, member->width);
    uint32_t goal = member->root_arrivals += top_children ? top_children + 1 : 0;
    if (is_guest(member)) {
        guest_arrive(member, &member->released_phase);
        await_release(member);
        return;
    }
    if (member->width < member->job.size) guests_finish(member);
    if (!top_children) return;
    if (arrive(member, goal)) {
        ring(&root->bell);
        for (unsigned i = 0; i < top_children; i++) ring(&root->children[i]->bell);
    }
    // The root and its children watch the counter itself, which saves small teams a round trip.
    if (member->id <= top_children) {
        HELP_UNTIL(member, root_reached(root, goal));
    } else {
        await_release(member);
    }
}

// Members arrive by the width of the phase that ends, and are released by that of the next.
void tree_barrier(struct member *member) {
    if (unlikely(member->tasks.must_check)) tasks_finish_descendants(member);
    bool chooses_width = member->job.may_fold && !member->id;
    if (chooses_width) width_plan_phase(member);
    await_teammates(member);
    member->phase++;
    unsigned width = member->job.may_fold ? width_of_phase(member) : member->width;
    bool has_changed = width != member->width;
    if (unlikely(has_changed)) member_set_width(member, width);
    if (chooses_width) width_begin_phase(member);

    unsigned children = member->id || has_changed ? child_count(member->id, width) : 0;
    if (children) {
        for (unsigned i = 0; i < children; i++)
            atomic_store_explicit(&member->children[i]->released_phase, member->phase, memory_order_release);
        full_fence();
        rouse_children(member, children);
    }
    if (width == member->job.size) return;
    if (!is_guest(member)) guests_release(member);
    if (unlikely(random_folding_seed)) width_stir(member);
}

void tree_join(struct member *member) {
    if (unlikely(member->job.may_cancel)) cancellation_await_teammates(member);
    if (unlikely(member->tasks.must_check)) tasks_finish_descendants(member);
    struct member *root = member->team->root;
    uint32_t goal = member->root_arrivals += child_count(0, member->width);
    if (is_guest(member)) {
        guest_arrive(member, &member->mail_phase);
        return;
    }
    if (member->width < member->job.size) guests_finish(member);
    if (member == root) {
        if (member->job.may_fold) width_note_work(member->team);
        HELP_UNTIL(member, root_reached(root, goal));
    } else if (arrive(member, goal)) {
        ring(&root->bell);
    }
}
