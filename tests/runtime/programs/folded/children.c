/* What a guest starts inherits that member's signal mask and CPUs. Each child prints them. */
#include "../folding.h"
#include <spawn.h>
#include <threads.h>

#define PATTERN "^(SigBlk|Cpus_allowed):"
#define SHELL_COMMAND "exec grep -E '" PATTERN "' /proc/self/status"

static char *const command[] = {"grep", "-E", PATTERN, "/proc/self/status", NULL};

static void *print_inheritance(void *unused) {
    char line[4096];
    FILE *status = fopen("/proc/thread-self/status", "r");
    CHECK(status && !is_guest());
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "SigBlk:", 7) || !strncmp(line, "Cpus_allowed:", 13)) fputs(line, stdout);
    fclose(status);
    return NULL;
}

static void start_from_a_guest(member_work *start) {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &mask, NULL);
    once_as_guest(start);
    run_empty_teams(WARM_UP_RUNS);
    print_inheritance(NULL);
}

static void call_fork(int member) {
    pid_t child = fork();
    if (child == 0) execvp(command[0], command), _exit(1);
    await_success(child);
}

static void by_fork(void) { start_from_a_guest(call_fork); }

static void call_vfork(int member) {
    pid_t child = vfork();
    if (child == 0) execvp(command[0], command), _exit(1);
    await_success(child);
}

static void by_vfork(void) { start_from_a_guest(call_vfork); }

static void call_spawn(int member) {
    pid_t child;
    CHECK(posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0);
    await_success(child);
}

static void by_spawn(void) { start_from_a_guest(call_spawn); }

static void call_system(int member) { CHECK(system(SHELL_COMMAND) == 0); }

static void by_system(void) { start_from_a_guest(call_system); }

static void call_popen(int member) { CHECK(pclose(popen(SHELL_COMMAND, "w")) == 0); }

static void by_popen(void) { start_from_a_guest(call_popen); }

static void call_exec(int member) { CHECK(execvp(command[0], command) != -1); }

static void by_exec(void) { start_from_a_guest(call_exec); }

static void call_exec_with_a_list(int member) {
    CHECK(execlp(command[0], command[0], command[1], command[2], command[3], NULL) != -1);
}

static void by_exec_with_a_list(void) { start_from_a_guest(call_exec_with_a_list); }

static void call_pthread_create(int member) { pthread_join(start_thread(print_inheritance, NULL), NULL); }

static void by_pthread_create(void) { start_from_a_guest(call_pthread_create); }

static int print_from_c11_thread(void *unused) { return print_inheritance(unused) != NULL; }

static void call_thrd_create(int member) {
    thrd_t thread;
    CHECK(thrd_create(&thread, print_from_c11_thread, NULL) == thrd_success && thrd_join(thread, NULL) == thrd_success);
}

static void by_thrd_create(void) { start_from_a_guest(call_thrd_create); }

MAIN(CASE(by_fork), CASE(by_vfork), CASE(by_spawn), CASE(by_system), CASE(by_popen), CASE(by_exec),
     CASE(by_exec_with_a_list), CASE(by_pthread_create), CASE(by_thrd_create))
