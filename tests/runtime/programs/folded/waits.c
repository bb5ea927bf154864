/* Members wait for each other in ways that the runtime cannot see. Only a rescue ends such a wait in a folded team. */
#include "../folding.h"
#include <semaphore.h>

static int arrivals, turns;

static void spin_until(int *counter, int least) {
    while (load(counter) < least) {
    }
}

static void spin_for_all(int member) { spin_until(&arrivals, (count(&arrivals) / team_size() + 1) * team_size()); }

static void spin_barrier(void) { repeat_waiting(spin_for_all); }

static void spin_between_barriers(int member) {
    barrier();
    barrier();
    spin_for_all(member);
    barrier();
}

static void spin_barrier_in_a_later_phase(void) { repeat_waiting(spin_between_barriers); }

static void spin_after_many_phases(int member) {
    for (int phase = 0; phase < 100; phase++) barrier();
    spin_for_all(member);
}

/* Such a site is given more time before each rescue. */
static void spin_barrier_after_many_phases(void) { repeat_waiting(spin_after_many_phases); }

/* The caller is done at once, so it is a guest that waits. */
static void spin_for_the_next(int member) {
    if (member == 0) return;
    while (load(&turns) % last_member() != last_member() - member) {
    }
    count(&turns);
}

static void guests_spin_for_each_other(void) { repeat_waiting(spin_for_the_next); }

static int slot;

static void pass_items(int member) {
#pragma omp sections
    {
        for (int item = 1; item <= 2; item++) {
            while (load(&slot) != item) {
            }
            __atomic_store_n(&slot, 0, __ATOMIC_RELEASE);
        }
#pragma omp section
        for (int item = 1; item <= 2; item++) {
            while (load(&slot)) {
            }
            __atomic_store_n(&slot, item, __ATOMIC_RELEASE);
        }
    }
}

static void consumer_before_producer(void) { repeat_waiting(pass_items); }

static int pipe_ends[MAX_TEAM][2];

static void pass_a_byte_down(int member) {
    char byte = member;
    if (member < last_member()) CHECK(read(pipe_ends[member][0], &byte, 1) == 1 && byte == last_member());
    if (member > 0) CHECK(write(pipe_ends[member - 1][1], &byte, 1) == 1);
}

static void pipes(void) {
    for (int member = 0; member < omp_get_max_threads(); member++) CHECK(pipe(pipe_ends[member]) == 0);
    repeat_waiting(pass_a_byte_down);
}

static void wait_for_the_next(int member) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    while (turns % team_size() != last_member() - member) CHECK(pthread_cond_wait(&changed, &mutex) == 0);
    turns++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&mutex);
}

static void condition_variable(void) { repeat_waiting(wait_for_the_next); }

static pthread_barrier_t everybody;

static void wait_for_everybody(int member) { pthread_barrier_wait(&everybody); }

static void pthread_barrier(void) {
    pthread_barrier_init(&everybody, NULL, omp_get_max_threads());
    repeat_waiting(wait_for_everybody);
}

static sem_t posted;

/* A rescue must neither interrupt the call nor come after it has given up. */
static void wait_with_a_time_limit(int member) {
    struct timespec limit = {.tv_sec = time(NULL) + PATIENCE_SECONDS};
    if (member == 1) CHECK(sem_timedwait(&posted, &limit) == 0);
    if (member == last_member()) CHECK(usleep(5000) == 0 && sem_post(&posted) == 0);
}

static void timed_waits(void) {
    sem_init(&posted, 0, 0);
    repeat_waiting(wait_with_a_time_limit);
}

static int task_runs;

static void spin_for_own_task(int member, int creator) {
    if (member != creator) return;
    int before = load(&task_runs);
#pragma omp task
    count(&task_runs);
    spin_until(&task_runs, before + 1);
}

static void caller_spins(int member) { spin_for_own_task(member, 0); }

static void caller_spins_for_its_task(void) { repeat_waiting(caller_spins); }

/* By then all the others have arrived at the join. */
static void last_member_spins(int member) { spin_for_own_task(member, last_member()); }

static void guest_spins_for_its_task(void) { repeat_waiting(last_member_spins); }

static void spin_for_a_later_members_task(int member) {
    static int awaited;
    if (member == 1) spin_until(&task_runs, ++awaited);
    if (member == last_member()) {
#pragma omp task
        count(&task_runs);
    }
}

static void guest_spins_for_anothers_task(void) { repeat_waiting(spin_for_a_later_members_task); }

static void start_two_tasks_that_meet(int member) {
    for (int i = 0; i < 2 && member == last_member(); i++) {
#pragma omp task
        spin_until(&task_runs, (count(&task_runs) / 2 + 1) * 2);
    }
    barrier();
}

static void tasks_spin_for_each_other(void) { repeat_waiting(start_two_tasks_that_meet); }

MAIN(CASE(spin_barrier), CASE(spin_barrier_in_a_later_phase), CASE(spin_barrier_after_many_phases),
     CASE(guests_spin_for_each_other), CASE(consumer_before_producer), CASE(pipes), CASE(condition_variable),
     CASE(pthread_barrier), CASE(timed_waits), CASE(caller_spins_for_its_task), CASE(guest_spins_for_its_task),
     CASE(guest_spins_for_anothers_task), CASE(tasks_spin_for_each_other))
