/* Critical sections, atomics and locks exclude members of any team, and threads that are in none. */
#include "../check.h"
#include <sched.h>

static long unnamed, named, locked, tried;
static long double wide; /* too wide for an atomic instruction */
static omp_lock_t lock, try_lock;

static void slow_increment(long *value, int round) {
    long seen = *value;
    if (round % 64 == 0) sched_yield();
    *value = seen + 1;
}

static void *contend(void *unused) {
    for (int round = 0; round < 300; round++) {
#pragma omp critical
        slow_increment(&unnamed, round);
#pragma omp critical(outer)
#pragma omp critical(inner)
        slow_increment(&named, round);
#pragma omp atomic
        wide += 0.5L;
        omp_set_lock(&lock);
        slow_increment(&locked, round);
        omp_unset_lock(&lock);
        while (!omp_test_lock(&try_lock)) sched_yield();
        tried++;
        omp_unset_lock(&try_lock);
    }
    return NULL;
}

static void *contend_in_team(void *unused) {
#pragma omp parallel num_threads(3)
    contend(NULL);
    return NULL;
}

int main(void) {
    omp_init_lock(&lock);
    omp_init_lock(&try_lock);
    pthread_t outsider = start_thread(contend, NULL), caller = start_thread(contend_in_team, NULL);
#pragma omp parallel
    contend(NULL);
    pthread_join(outsider, NULL);
    pthread_join(caller, NULL);
    omp_destroy_lock(&lock);
    omp_destroy_lock(&try_lock);
    long expected = 300 * (4 + omp_get_max_threads());
    CHECK(unnamed == expected && named == expected && locked == expected && tried == expected && 2 * wide == expected);
    printf("%ld\n", expected);
}
