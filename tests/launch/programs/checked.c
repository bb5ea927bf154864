// Correct, unless its argument names a bug for a checker to find. It also forks, as its pool is then left behind.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LENGTH 100

#ifdef DEFAULT_EXIT_CODE
const char *__asan_default_options(void) { return "exitcode=" DEFAULT_EXIT_CODE; }
#endif

__attribute__((noinline)) static void leak(void) {
    for (int i = 0; i < 9; i++) {
        void *volatile lost = malloc(77);
        (void)lost;
    }
}

int main(int count, char **arguments) {
    const char *bug = count > 1 ? arguments[1] : "";
    volatile int *numbers = calloc(LENGTH, sizeof *numbers), offset = strcmp(bug, "overflow") == 0;
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < LENGTH; i++) numbers[i + offset] = i;
    if (strcmp(bug, "leak") == 0) leak();
    const char *options = getenv("ASAN_OPTIONS");
    printf("%d %s\n", numbers[LENGTH - 1], options ? options : "unset");
    fflush(stdout);
    free((void *)numbers);
    int status = 0;
    if (strcmp(bug, "fork") == 0 && fork()) wait(&status);
    return status != 0;
}
