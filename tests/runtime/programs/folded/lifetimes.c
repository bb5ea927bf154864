/* Folded teams nest, change size, last long, run side by side, and end. */
#include "../folding.h"
#include "../process.h"

static __thread int own_number = -1;

static void share_work(int member) {
    static __thread long sum;
    long *shared;
    CHECK(own_number == -1 || own_number == member);
    own_number = member;
#pragma omp single copyprivate(shared)
    *(shared = &sum) = 0;
#pragma omp for schedule(dynamic, 3)
    for (int i = 0; i < 100; i++) __atomic_fetch_add(shared, i, __ATOMIC_RELAXED);
    CHECK(*shared == 4950);
}

static void steady(void) { repeat(share_work); }

static void start_inner_teams(int member) {
    check_team_of(2 + member % 2);
    barrier();
    CHECK(omp_get_thread_num() == member && omp_get_level() == 1);
    if (member == last_member()) check_team_of(3);
}

static void nested_teams(void) {
    omp_set_max_active_levels(2);
    repeat(start_inner_teams);
}

static void check_size(int member) {
    barrier();
    CHECK(team_size() == omp_get_max_threads() && member == omp_get_thread_num());
}

static void changing_sizes(void) {
    repeat(share_work);
    for (int run = 0; run < 1000; run++) {
        omp_set_num_threads(1 + (run < 500 ? run / 20 : run) * 7 % 19);
        run_team(check_size);
    }
}

static void pass_many_barriers(int member) {
    static int phases[2][MAX_TEAM];
    for (int phase = 0; phase < 10000; phase++) {
        phases[phase % 2][member] = phase;
        barrier();
        CHECK(phases[phase % 2][(member + phase) % team_size()] == phase);
    }
}

static void many_barriers(void) {
    do warm_up();
    while (!run_team(pass_many_barriers) && expects_guests());
}

/* The first member is through all the loops before the second begins. */
static void run_ahead(int member) {
    static int iterations[100];
    for (int loop = 0; loop < LENGTH(iterations); loop++) {
#pragma omp for schedule(dynamic) nowait
        for (int i = 0; i < 10; i++) count(&iterations[loop]);
#pragma omp single nowait
        count(&iterations[loop]);
    }
    barrier();
#pragma omp for
    for (int loop = 0; loop < LENGTH(iterations); loop++) {
        CHECK(iterations[loop] == 11);
        iterations[loop] = 0;
    }
}

static void loops_without_barriers(void) { repeat(run_ahead); }

static void *call(void *unused) {
    repeat(share_work);
    return NULL;
}

static void several_callers(void) {
    pthread_t callers[4];
    for (int i = 0; i < LENGTH(callers); i++) callers[i] = start_thread(call, NULL);
    for (int i = 0; i < LENGTH(callers); i++) pthread_join(callers[i], NULL);
}

static pthread_key_t key;
static int destroyed;

static void destroy(void *value) {
    CHECK(value == &own_number && !is_guest());
    count(&destroyed);
}

static void set_key(int member) { pthread_setspecific(key, &own_number); }

static void *call_and_exit(void *unused) {
    repeat(set_key);
    warm_up();
    pthread_exit(NULL);
}

static void callers_end(void) {
    CHECK(pthread_key_create(&key, destroy) == 0);
    for (int caller = 1; caller <= 4; caller++) {
        pthread_join(start_thread(call_and_exit, NULL), NULL);
        await_at_most_threads(1);
        CHECK(destroyed == caller * omp_get_max_threads());
    }
}

static int is_warm;

static void *call_until_cancelled(void *unused) {
    for (warm_up(), raise_flag(&is_warm);; pthread_testcancel()) run_team(share_work);
    return NULL;
}

static void caller_is_cancelled(void) {
    void *result;
    pthread_t caller = start_thread(call_until_cancelled, NULL);
    await_flag(&is_warm);
    CHECK(pthread_cancel(caller) == 0 && pthread_join(caller, &result) == 0 && result == PTHREAD_CANCELED);
    await_at_most_threads(1);
}

static void say_goodbye(void) { printf("exit handler in member %d\n", own_number); }

static void call_exit(int member) { exit(7); }

static void guest_exits(void) {
    atexit(say_goodbye);
    run_team(share_work);
    once_as_guest(call_exit);
}

static void main_ends_beside_a_caller(void) {
    start_thread(call_until_cancelled, NULL);
    await_flag(&is_warm);
}

static void paused(void) {
    for (int round = 0; round < 3; round++) {
        repeat(share_work);
        CHECK(omp_pause_resource_all(omp_pause_soft) == 0);
    }
}

MAIN(CASE(steady), CASE(nested_teams), CASE(changing_sizes), CASE(many_barriers), CASE(loops_without_barriers),
     CASE(several_callers), CASE(callers_end), CASE(caller_is_cancelled), CASE(guest_exits),
     CASE(main_ends_beside_a_caller), CASE(paused))
