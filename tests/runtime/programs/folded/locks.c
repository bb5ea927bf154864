/* A lock belongs to the member that took it, though it is held across barriers and given back on another thread. */
#include "../folding.h"

static pthread_mutex_t mutexes[MAX_TEAM];
static int kind;

static void make_mutexes(int type, int robustness) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    CHECK(pthread_mutexattr_settype(&attributes, kind = type) == 0);
    CHECK(pthread_mutexattr_setrobust(&attributes, robustness) == 0);
#ifdef INHERITS_PRIORITY /* The kernel knows the owner of such a mutex by its thread. */
    CHECK(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT) == 0);
#endif
    for (int i = 0; i < MAX_TEAM; i++) CHECK(pthread_mutex_init(&mutexes[i], &attributes) == 0);
}

static void hold_across_barriers(int member) {
    pthread_mutex_t *own = &mutexes[member], *next = &mutexes[(member + 1) % team_size()];
    CHECK(pthread_mutex_lock(own) == 0);
    barrier();
    CHECK(pthread_mutex_trylock(next) == EBUSY);
    if (kind != PTHREAD_MUTEX_NORMAL) CHECK(pthread_mutex_unlock(next) == EPERM);
    if (kind == PTHREAD_MUTEX_ERRORCHECK) CHECK(pthread_mutex_lock(own) == EDEADLK);
    if (kind == PTHREAD_MUTEX_RECURSIVE) CHECK(pthread_mutex_lock(own) == 0 && pthread_mutex_unlock(own) == 0);
    barrier();
    /* Each blocks until the next has let go. */
    if (member < last_member()) CHECK(pthread_mutex_lock(next) == 0 && pthread_mutex_unlock(next) == 0);
    CHECK(pthread_mutex_unlock(own) == 0);
}

static void check_mutexes(int type, int robustness) {
    make_mutexes(type, robustness);
    repeat(hold_across_barriers);
}

static void plain(void) { check_mutexes(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_STALLED); }

static void recursive(void) { check_mutexes(PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED); }

static void error_checking(void) { check_mutexes(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED); }

static void robust(void) { check_mutexes(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_ROBUST); }

static void take_for_good(int member) { CHECK(pthread_mutex_lock(&mutexes[0]) == 0); }

static void *leave_a_mutex_to_a_worker(void *unused) {
    once_as_guest(take_for_good);
    return NULL;
}

static void robust_owner_dies(void) {
    make_mutexes(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
    pthread_join(start_thread(leave_a_mutex_to_a_worker, NULL), NULL);
    CHECK(pthread_mutex_lock(&mutexes[0]) == EOWNERDEAD);
}

static pthread_rwlock_t shared_lock = PTHREAD_RWLOCK_INITIALIZER;

static void hold_libcs_other_locks(int member) {
    bool holds = member == last_member();
    if (holds) pthread_rwlock_wrlock(&shared_lock), flockfile(stdout);
    barrier();
    CHECK((ftrylockfile(stdout) == 0) == holds);
    barrier();
    if (holds) funlockfile(stdout), funlockfile(stdout);
    CHECK(pthread_rwlock_rdlock(&shared_lock) == (holds ? EDEADLK : 0));
    pthread_rwlock_unlock(&shared_lock);
}

static void streams_and_readers(void) { repeat(hold_libcs_other_locks); }

static omp_lock_t simple_lock;
static omp_nest_lock_t nest_lock;

static void hold_openmps_locks(int member) {
    bool holds = member == last_member();
    if (holds) omp_set_lock(&simple_lock), omp_set_nest_lock(&nest_lock);
    barrier();
    CHECK(omp_test_nest_lock(&nest_lock) == (holds ? 2 : 0));
    barrier();
    if (holds)
        omp_unset_nest_lock(&nest_lock);
    else
        omp_set_lock(&simple_lock), omp_set_nest_lock(&nest_lock);
    omp_unset_nest_lock(&nest_lock);
    omp_unset_lock(&simple_lock);
}

static void openmp_locks(void) {
    omp_init_lock(&simple_lock);
    omp_init_nest_lock(&nest_lock);
    repeat(hold_openmps_locks);
}

MAIN(CASE(plain), CASE(recursive), CASE(error_checking), CASE(robust), CASE(robust_owner_dies),
     CASE(streams_and_readers), CASE(openmp_locks))
