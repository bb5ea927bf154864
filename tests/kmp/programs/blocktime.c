/* Sets the block time, and prints the state that an idle worker is in, long after a region. */
#include "../../runtime/programs/check.h"
#include <sys/syscall.h>

int main(int argc, char **argv) {
    char path[40], state = 'R';
    kmp_set_blocktime(atoi(argv[1]));
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num()) sprintf(path, "/proc/self/task/%ld/stat", syscall(SYS_gettid));
    for (int look = 0; look < 50 && state == 'R'; look++) {
        usleep(10000);
        FILE *file = fopen(path, "r");
        CHECK(fscanf(file, "%*d %*s %c", &state) == 1 && fclose(file) == 0);
    }
    printf("%c\n", state);
}
