/* Runs a team of 4 and then a team of 2, or with an argument a nested team of 2. Fails unless the workers that libgomp
   would have ended come to sleep. Prints member 1's state in /proc by then, and runs a team of 4 again. */
#include "../process.h"
#include <sys/syscall.h>

static long threads[4];

static void run_team(int size) {
#pragma omp parallel num_threads(size)
    threads[omp_get_thread_num()] = syscall(SYS_gettid);
}

static void await_sleep(int id) {
    for (int waited = 0; state_of_thread(threads[id]) != 'S'; waited++) {
        CHECK(waited < 2000);
        usleep(5000);
    }
}

int main(int argc, char **argv) {
    if (argc > 1) {
#pragma omp parallel num_threads(1)
        run_team(2);
        await_sleep(1);
    } else {
        run_team(4);
        run_team(2);
        await_sleep(2);
        await_sleep(3);
        usleep(20000);
    }
    printf("%c\n", state_of_thread(threads[1]));
    check_team_of(4);
}
