// Starts the program argv[2], with the argument argv[3], by the function of libc that argv[1] names.
#define _GNU_SOURCE
#include <fcntl.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char **words;

static int is(const char *way) { return strcmp(words[1], way) == 0; }

static int wait_for(pid_t child) {
    int status;
    return waitpid(child, &status, 0) == child ? status != 0 : 1;
}

static int by_vfork(void) {
    pid_t child = vfork();
    if (!child) _exit(execv(words[2], words + 2));
    return wait_for(child);
}

static long mapped_pages(void) {
    long pages = -1;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%ld", &pages) != 1) abort();
    fclose(file);
    return pages;
}

// In an environment that would overflow this thread's stack. It must leave nothing behind in the parent.
static void *repeat_vfork(void *failed) {
    long pages = 0;
    for (int round = 0; round < 8; round++) {
        *(int *)failed |= by_vfork();
        if (round > 1 && mapped_pages() != pages) *(int *)failed = 1;
        pages = mapped_pages();
    }
    return NULL;
}

static int on_small_stack(void) {
    static char entries[4000][16];
    for (int i = 0; i < 4000; i++) sprintf(entries[i], "UNSPIN_X%d=", i), putenv(entries[i]);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, sysconf(_SC_THREAD_STACK_MIN));
    pthread_t thread;
    int failed = 0;
    return pthread_create(&thread, &attributes, repeat_vfork, &failed) || pthread_join(thread, NULL) || failed;
}

static void start_in_handler(int number) { _exit(number + execv(words[2], words + 2)); }

int main(int count, char **given) {
    words = given;
    if (count < 3 || omp_get_max_threads() < 1) return 2;
    char *path = words[2], **arguments = words + 2, *name = strrchr(path, '/') + 1, line[4096];
    snprintf(line, sizeof line, "'%s' '%s'", path, words[3]);
    pid_t child;
    if (is("execv")) execv(path, arguments);
    if (is("execve")) execve(path, arguments, environ);
    if (is("execvp")) execvp(name, arguments);
    if (is("execvpe")) execvpe(name, arguments, environ);
    if (is("execl")) execl(path, path, words[3], NULL);
    if (is("execle")) execle(path, path, words[3], NULL, environ);
    if (is("execlp")) execlp(name, path, words[3], NULL);
    if (is("fexecve")) fexecve(open(path, O_RDONLY), arguments, environ);
    if (is("execveat")) execveat(AT_FDCWD, path, arguments, environ, 0);
    if (is("posix_spawn")) return posix_spawn(&child, path, NULL, NULL, arguments, environ) || wait_for(child);
    if (is("posix_spawnp")) return posix_spawnp(&child, name, NULL, NULL, arguments, environ) || wait_for(child);
    if (is("system")) return system(line) != 0;
    if (is("popen")) return pclose(popen(line, "w")) != 0;
    if (is("vfork")) return by_vfork();
    if (is("small-stack")) return on_small_stack();
    if (is("handler")) signal(SIGUSR1, start_in_handler), raise(SIGUSR1);
    return 3;
}
