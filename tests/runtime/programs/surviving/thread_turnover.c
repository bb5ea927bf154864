/* Thousands of threads each run nested regions with tasks and end. Prints the growth of the heap and address space. */
#include "../process.h"
#include <malloc.h>

static pthread_key_t key;

/* Destructors run in rounds, so this one starts a region after the runtime has cleaned up its thread. */
static void last_words(void *again) {
    check_team_of(2);
    if (again == &key) pthread_setspecific(key, "");
}

static void *live_briefly(void *number) {
    int tasks = 0;
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
#pragma omp task
        count(&tasks);
        if ((long)number % 8 == 0) check_team_of(2);
    }
    CHECK(tasks == 2);
    if ((long)number % 16 == 1) pthread_setspecific(key, &key);
    if ((long)number % 2) pthread_exit(NULL);
    return NULL;
}

static void come_and_go(int threads, long idle_threads) {
    for (long i = 0; i < threads; i += 4) {
        pthread_t batch[4];
        for (int k = 0; k < 4; k++) batch[k] = start_thread(live_briefly, (void *)(i + k));
        for (int k = 0; k < 4; k++) pthread_join(batch[k], NULL);
    }
    await_at_most_threads(idle_threads);
}

int main(int argc, char **argv) {
    mallopt(M_ARENA_MAX, 1);
    check_team_of(2);
    CHECK(pthread_key_create(&key, last_words) == 0);
    long idle_threads = status_number("Threads") + 1; /* a runtime may keep a helper */
    come_and_go(100, idle_threads);
    long heap = mallinfo2().uordblks, space = status_number("VmSize");
    come_and_go(argc > 1 ? atoi(argv[1]) : 100, idle_threads);
    printf("%ld %ld\n", (long)mallinfo2().uordblks - heap, (status_number("VmSize") - space) * 1024);
}
