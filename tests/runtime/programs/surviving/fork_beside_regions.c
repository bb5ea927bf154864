/* Forks while other threads are inside regions, starting them, and starting and ending their pools. */
#include "../check.h"

static int stop;

static void *one_region(void *unused) {
    check_team_of(2);
    return NULL;
}

static void *regions(void *on_new_threads) {
    while (!is_raised(&stop)) {
        if (on_new_threads)
            pthread_join(start_thread(one_region, NULL), NULL);
        else
            check_team_of(3);
    }
    return NULL;
}

int main(void) {
    pthread_t steady = start_thread(regions, NULL), changing = start_thread(regions, &stop);
    for (int round = 0; round < 60; round++) {
        pid_t child = fork();
        if (child == 0) {
            check_team_of(3);
            _exit(0);
        }
        await_success(child);
        if (round >= 30) check_team_of(2);
    }
    raise_flag(&stop);
    pthread_join(steady, NULL);
    pthread_join(changing, NULL);
    puts("done");
}
