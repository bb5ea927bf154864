/* Children are forked while another thread runs regions, and run regions of their own. */
#include "../../runtime/programs/check.h"

static int done;

static void *keep_busy(void *unused) {
    while (!is_raised(&done)) check_team_of(2);
    return unused;
}

int main(void) {
    check_team_of(3);
    pthread_t other = start_thread(keep_busy, NULL);
    for (int round = 0; round < 10; round++) {
        pid_t child = fork();
        if (!child) {
            check_team_of(6);
            exit(0);
        }
        await_success(child);
        check_team_of(3);
    }
    raise_flag(&done);
    pthread_join(other, NULL);
    puts("done");
}
