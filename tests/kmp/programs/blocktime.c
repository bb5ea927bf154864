/* blocktime call|setenv|putenv|inherit MILLISECONDS LOOKS: sets the block time, runs a region, and prints S if the idle
 * worker falls asleep within so many hundredths of a second, or else R. */
#include "../../runtime/programs/process.h"
#include <sys/syscall.h>

/* Apart from main, since clang starts the runtime at the top of a function that has a region. */
static __attribute__((noinline)) void run_region(long *worker) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num()) *worker = syscall(SYS_gettid);
}

int main(int argc, char **argv) {
    long worker = 0;
    char state = 'R';
    static char entry[40];
    sprintf(entry, "KMP_BLOCKTIME=%s", argv[2]);
    if (strcmp(argv[1], "call") == 0) kmp_set_blocktime(atoi(argv[2]));
    if (strcmp(argv[1], "setenv") == 0) setenv("KMP_BLOCKTIME", argv[2], false);
    if (strcmp(argv[1], "putenv") == 0) putenv(entry);
    if (strcmp(argv[1], "inherit") == 0 && setenv("KMP_BLOCKTIME", argv[2], false) == 0)
        execl(argv[0], argv[0], "child", "", argv[3], NULL);
    run_region(&worker);
    for (int look = 0; look < atoi(argv[3]) && state != 'S'; look++) {
        usleep(10000);
        state = state_of_thread(worker);
    }
    puts(state == 'S' ? "S" : "R");
}
