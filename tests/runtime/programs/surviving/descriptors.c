/* Closes every descriptor, as daemons do, and reuses the numbers. The runtime must neither miss nor touch them. */
#include "../check.h"
#include <fcntl.h>

#define DESCRIPTORS 64

static void work_for_a_while(void) {
    for (int round = 0; round < 100; round++) {
        check_team_of(2 + round % 4);
        usleep(1000);
    }
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "after")) work_for_a_while();
    for (int number = 3; number < 1024; number++) close(number);
    work_for_a_while();

    /* They share one offset, so a read or write through any of them shows. */
    int file = fileno(tmpfile());
    CHECK(file == 3 && pwrite(file, "untouched", 9, 0) == 9);
    for (int number = 4; number < DESCRIPTORS; number++) CHECK(dup(file) == number);
    work_for_a_while();
    pid_t child = fork();
    if (child == 0) {
        check_team_of(3);
        for (int number = 3; number < DESCRIPTORS; number++) CHECK(fcntl(number, F_GETFD) == 0);
        exit(0);
    }
    await_success(child);

    char text[32] = "";
    for (int number = 3; number < DESCRIPTORS; number++) CHECK(lseek(number, 0, SEEK_CUR) == 0);
    CHECK(read(file, text, sizeof text - 1) > 0);
    puts(text);
}
