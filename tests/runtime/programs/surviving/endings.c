/* Ends the process from inside a region, in the way and on the member that the arguments name. */
#include "../check.h"
#include <signal.h>

static void say_goodbye(void) { puts("exit handler"); }

static void *endless_regions(void *unused) {
    for (;;) check_team_of(3);
}

static void end(const char *how) {
    if (!strcmp(how, "exit")) exit(7);
    if (!strcmp(how, "terminate")) raise(SIGTERM);
    if (!strcmp(how, "exec")) execlp("sh", "sh", "-c", "echo replaced; exit 8", NULL);
}

int main(int argc, char **argv) {
    const char *how = argv[1];
    atexit(say_goodbye);
    check_team_of(3);
#pragma omp parallel num_threads(3)
    {
        if (omp_get_thread_num() == atoi(argv[2])) end(how);
#pragma omp barrier
    }
    /* Idle workers must not keep the process alive once its last real thread has gone. */
    if (!strcmp(how, "pthread_exit")) pthread_exit(NULL);
    start_thread(endless_regions, NULL);
    usleep(5000);
    return 9;
}
