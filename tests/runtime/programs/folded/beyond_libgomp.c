/* What hangs on libgomp, whose workers neither survive a fork nor let the process end without main. */
#include "../folding.h"

static void spin_for_all(int member) {
    static int arrivals;
    for (int all = (count(&arrivals) / team_size() + 1) * team_size(); load(&arrivals) < all;) {
    }
    barrier();
}

/* Each child folds anew, and has somebody to rescue it. */
static void fork_between_regions(void) {
    for (int generation = 0; generation < 3; generation++) {
        warm_up();
        pid_t child = fork();
        if (child) await_success(child);
        warm_up();
        run_team(spin_for_all);
        if (child && generation == 0) return;
        if (child) break;
    }
    _exit(0);
}

static void say_done(void) { puts("done"); }

static void main_thread_exits(void) {
    atexit(say_done);
    warm_up();
    pthread_exit(NULL);
}

MAIN(CASE(fork_between_regions), CASE(main_thread_exits))
