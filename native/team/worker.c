#include "team/worker.h"
#include "fold/hindrances.h"
#include "team/tree.h"
#include "team/width.h"

#define LEFT_OUT_SPIN_NS (750 * 1000)

// What a thread of the program's own runtime would have kept from one region to the next.
struct thread_state {
    fp_mode fp_modes[TRACKED_FRONTS];
    const struct front *bound_by, *set_by;
    struct settings own_settings; // what this thread had of `set_by`, before its regions
    int place;
};

static bool has_mail(const struct member *member) {
    return atomic_load_explicit(&member->mail_phase, memory_order_acquire) != member->job.phase;
}

// The user's spin time, which may be endless, is meant for the threads of the present team.
static bool spins_in_vain(const struct member *member) {
    uint64_t spin_ns = member->wait_policy.spin_ns;
    return unlikely(spin_ns != SPIN_ADAPTIVELY) && spin_ns > LEFT_OUT_SPIN_NS &&
           member->id >= atomic_load_explicit(&member->team->first_left_out, memory_order_relaxed);
}

static struct wait idle_wait(struct member *member) {
    return (struct wait){.bell = &member->bell, .policy = &member->wait_policy, .kind = WAIT_FOR_REGION};
}

// Until the next region, the worker helps with the last one's tasks.
static void await_mail(struct member *member) {
    struct wait wait = idle_wait(member);
    while (!has_mail(member)) {
        if (spins_in_vain(member)) {
            member->wait_policy.spin_ns = LEFT_OUT_SPIN_NS;
            wait = idle_wait(member);
        }
        if (member->poked) {
            tasks_help(member);
            wait.announced = false;
            wait.looked_ns = 0;
            continue;
        }
        wait_step(&wait);
    }
    wait_finish(&wait);
}

static void take_place(struct member *member, struct thread_state *state) {
    const struct front *front = member->team->plan.front;
    if (member->team->plan.binding) {
        if (state->bound_by != front || state->place != member->placement.place)
            front->bind_to_place(front, state->place = member->placement.place);
        state->bound_by = front;
    } else if (state->bound_by) {
        set_affinity(&state->bound_by->unbound_cpus);
        state->bound_by = NULL;
    }
}

// To any other runtime, a member is a thread of the program's, which that runtime's regions have not touched.
static void take_settings(const struct plan *plan, struct thread_state *state) {
    if (unlikely(state->set_by != plan->front)) {
        if (state->set_by) apply_settings(state->set_by, &state->own_settings);
        state->set_by = plan->front;
        plan->front->read_settings(plan->front, &state->own_settings);
    }
    apply_settings(plan->front, &plan->settings);
}

static void run_job(struct member *member, struct thread_state *state) {
    const struct plan *plan = &member->team->plan;
    member_enter(member);
    member->outer = NULL;
    take_settings(plan, state);
    take_place(member, state);
    if (unlikely(plan->wait_policy.keeps_apart)) apart_take_cpu(&member->team->apart);

    fp_mode *mode = &state->fp_modes[plan->front->number % TRACKED_FRONTS];
    if (member->id >= plan->first_fresh) *mode = plan->callers_fp_mode;
    if (get_fp_mode() != *mode) set_fp_mode(*mode);
    if (unlikely(random_folding_seed)) width_stir(member);
    member->job.body(member->job.data);
    *mode = get_fp_mode();
    struct history *history = history_of(member->team, plan->front);
    if (*mode != history->mode && !history->modes_differ) history->modes_differ = true;

    tree_join(member);
    current_member = NULL;
}

void *worker_main(void *argument) {
    struct member *member = argument;
    loan_begin(&member->loan);
    struct thread_state state = {0};
    for (size_t i = 0; i < TRACKED_FRONTS; i++) state.fp_modes[i] = get_fp_mode();
    for (;;) {
        await_mail(member);
        member->job = member->mail;
        tree_start_children(member, &member->job);
        if (!member->job.body) break;
        run_job(member, &state);
    }
    loan_forget(&member->loan);
    void *(*next_life)(void *) = member->next_life, *next_argument = member->next_argument;
    _Atomic uint32_t *has_left = &member->has_left;
    *has_left = true;
    futex_wake(has_left, 1);
    return next_life ? next_life(next_argument) : NULL;
}
