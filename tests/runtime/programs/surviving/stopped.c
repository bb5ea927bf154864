/* A child is stopped and continued, by itself inside a region and by its parent at any moment. */
#include "../check.h"
#include <signal.h>
#include <sys/mman.h>

static void await_stop_and_continue(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    usleep(3000);
    kill(child, SIGCONT);
}

int main(void) {
    int *finish = mmap(NULL, sizeof *finish, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (child == 0) {
#pragma omp parallel num_threads(3)
        {
#pragma omp masked filter(1)
            raise(SIGSTOP);
#pragma omp barrier
        }
        do check_team_of(3);
        while (!is_raised(finish));
        return 0;
    }
    await_stop_and_continue(child);
    for (int round = 0; round < 30; round++) {
        usleep(2000);
        kill(child, SIGSTOP);
        await_stop_and_continue(child);
    }
    raise_flag(finish);
    await_success(child);
    puts("done");
}
