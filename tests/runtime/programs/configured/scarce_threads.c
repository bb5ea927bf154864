/* Fits a limit of 24 threads only if a team's threads end when it shrinks, and when it was nested. */
#include "../process.h"

static int may_end;

static void *stay(void *unused) {
    await_flag(&may_end);
    return NULL;
}

static void start_own_threads(void) {
    pthread_t threads[16];
    may_end = 0;
    await_at_most_threads(2); /* libgomp does not wait for its threads to end */
    for (int i = 0; i < LENGTH(threads); i++) threads[i] = start_thread(stay, NULL);
    raise_flag(&may_end);
    for (int i = 0; i < LENGTH(threads); i++) pthread_join(threads[i], NULL);
    await_at_most_threads(2); /* a thread still counts against the limit for a moment after it is joined */
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void at_thread_exit(void *unused) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

int main(void) {
    pthread_key_t key;
    pthread_key_create(&key, at_thread_exit);
#pragma omp parallel num_threads(18)
    pthread_setspecific(key, &key);
    pthread_mutex_lock(&lock); /* so nobody may wait for those threads to end */
    check_team_of(2);
    pthread_mutex_unlock(&lock);
    start_own_threads();
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    check_team_of(8);
    start_own_threads();
    check_team_of(18);
    puts("done");
}
