#include "team/worker.h"
#include "team/tree.h"

// What a libgomp thread would have kept from one region to the next.
struct thread_state {
    fp_mode fp_modes[TRACKED_HOSTS];
    const struct host *bound_by;
    int place;
};

static bool has_mail(const struct member *member) {
    return atomic_load_explicit(&member->mail_phase, memory_order_acquire) != member->job.phase;
}

// Until the next region, the worker helps with the last one's tasks, and member 1 watches over solo regions.
static void await_mail(struct member *member) {
    struct wait wait = {.bell = &member->bell, .policy = &member->wait_policy, .kind = WAIT_FOR_REGION};
    while (!has_mail(member)) {
        if (member->poked) {
            tasks_help(member);
            wait.announced = false;
            continue;
        }
        if (member->id == 1 && wait.announced) wait.timeout_ns = solo_watch(member->team);
        wait_step(&wait);
    }
    wait_finish(&wait);
}

static void take_place(struct member *member, struct thread_state *state) {
    const struct host *host = member->team->plan.host;
    if (member->team->plan.binding) {
        if (state->bound_by != host || state->place != member->placement.place)
            bind_to_place(host, state->place = member->placement.place);
        state->bound_by = host;
    } else if (state->bound_by) {
        set_affinity(&state->bound_by->unbound_cpus);
        state->bound_by = NULL;
    }
}

static void run_job(struct member *member, struct thread_state *state) {
    const struct plan *plan = &member->team->plan;
    member_enter(member);
    member->outer = NULL;
    take_place(member, state);

    fp_mode *mode = &state->fp_modes[plan->host->number % TRACKED_HOSTS];
    if (member->id >= plan->first_fresh) *mode = plan->callers_fp_mode;
    if (get_fp_mode() != *mode) set_fp_mode(*mode);
    if (member->id >= member->job.first_to_run) member->job.body(member->job.data);
    *mode = get_fp_mode();
    struct stock_pool *stock = stock_pool_of(member->team, plan->host);
    if (*mode != stock->mode && !stock->modes_differ) stock->modes_differ = true;

    tree_join(member);
    current_member = NULL;
}

void *worker_main(void *argument) {
    struct member *member = argument;
    struct thread_state state = {0};
    for (size_t i = 0; i < TRACKED_HOSTS; i++) state.fp_modes[i] = get_fp_mode();
    for (;;) {
        await_mail(member);
        member->job = member->mail;
        tree_start_children(member, &member->job);
        if (!member->job.body) return NULL;
        run_job(member, &state);
    }
}
