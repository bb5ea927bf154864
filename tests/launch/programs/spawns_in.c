// Starts the program argv[2] in the folder argv[1].
#define _GNU_SOURCE
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef OLD
__asm__(".symver posix_spawnp,posix_spawnp@GLIBC_2.2.5");
#endif

int main(int count, char **words) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, words[1]);
    pid_t child;
    if (count < 3 || posix_spawnp(&child, words[2], &actions, NULL, words + 2, environ)) puts("failed");
    wait(NULL);
}
