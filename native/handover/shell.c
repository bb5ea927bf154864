#include "handover/shell.h"
#include "handover/children.h"
#include "handover/variables.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// What pthread_cleanup_push calls, in the versions that glibc had before 2.34.
#if defined(__x86_64__)
__asm__(".symver __pthread_register_cancel,__pthread_register_cancel@GLIBC_2.3.3");
__asm__(".symver __pthread_unregister_cancel,__pthread_unregister_cancel@GLIBC_2.3.3");
__asm__(".symver __pthread_unwind_next,__pthread_unwind_next@GLIBC_2.3.3");
#else
USE_FIRST_VERSION(__pthread_register_cancel);
USE_FIRST_VERSION(__pthread_unregister_cancel);
USE_FIRST_VERSION(__pthread_unwind_next);
#endif

#define SHELL "/bin/sh"
// The kernel's limit for one argument.
#define LONGEST_COMMAND (128 * 1024)

// The terminal's signals are ignored while any thread waits for a command.
static const int terminal_signals[] = {SIGINT, SIGQUIT};
static struct sigaction usual_actions[COUNT_OF(terminal_signals)];
static unsigned waiters;
// The process in which a thread is changing those two. A forked child finds its parent's there, and goes ahead.
static _Atomic pid_t changer;

static void begin_change(void) {
    for (pid_t self = getpid(); atomic_exchange(&changer, self) == self;) sched_yield();
}

static void ignore_terminal(sigset_t *not_ignored) {
    begin_change();
    sigemptyset(not_ignored);
    for (size_t i = 0; i < COUNT_OF(terminal_signals); i++) {
        if (!waiters) sigaction(terminal_signals[i], &(struct sigaction){.sa_handler = SIG_IGN}, &usual_actions[i]);
        if (usual_actions[i].sa_handler != SIG_IGN) sigaddset(not_ignored, terminal_signals[i]);
    }
    waiters++;
    changer = 0;
}

static void heed_terminal(void) {
    begin_change();
    if (!--waiters)
        for (size_t i = 0; i < COUNT_OF(terminal_signals); i++) sigaction(terminal_signals[i], &usual_actions[i], NULL);
    changer = 0;
}

static int wait_for(pid_t child) {
    int status;
    return TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child ? status : -1;
}

static void end_on_cancel(void *child) {
    kill(*(pid_t *)child, SIGKILL);
    wait_for(*(pid_t *)child);
    heed_terminal();
}

static int wait_until_cancelled(pid_t child) {
    int status;
    pthread_cleanup_push(end_on_cancel, &child);
    status = wait_for(child);
    pthread_cleanup_pop(false);
    return status;
}

int run_in_shell(spawner *spawn, const char *command) {
    if (!command) return run_in_shell(spawn, "exit 0") == 0;
    sigset_t not_ignored, child_ended, usual_mask;
    ignore_terminal(&not_ignored);
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_ended, &usual_mask);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &usual_mask);
    posix_spawnattr_setsigdefault(&attributes, &not_ignored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    int error = spawn(&child, SHELL, NULL, &attributes, (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    int status = error ? W_EXITCODE(127, 0) : wait_until_cancelled(child);
    if (status == -1) error = errno;
    heed_terminal();
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
    if (error) errno = error;
    return status;
}

static void write_quoted(FILE *script, const char *text) {
    fputc('\'', script);
    for (; *text; text++) *text == '\'' ? fputs("'\\''", script) : fputc(*text, script);
    fputc('\'', script);
}

static bool holds(char *const *entries, const char *entry) {
    while (*entries && *entries != entry) entries++;
    return *entries;
}

static void write_missing(FILE *script, char *const *entries, char *const *others, bool are_added) {
    for (; *entries; entries++) {
        if (holds(others, *entries)) continue;
        if (are_added) {
            fputs("export ", script);
            write_quoted(script, *entries);
        } else {
            fprintf(script, "unset %.*s", (int)strcspn(*entries, "="), *entries);
        }
        fputc(';', script);
    }
}

static int write_changes(void *script, char *const *entries) {
    if (entries == environ) return 0;
    write_missing(script, environ, entries, false);
    write_missing(script, entries, environ, true);
    return 0;
}

FILE *open_shell(pipe_opener *open_pipe, const char *command, const char *mode) {
    char *text = NULL;
    size_t length = 0;
    FILE *script = command ? open_memstream(&text, &length) : NULL;
    if (!script) return open_pipe(command, mode);
    start_child(&(struct program){.folder = AT_FDCWD, .path = SHELL}, environ, write_changes, script);
    bool has_changes = ftell(script) > 0;
    fputs("exec " SHELL " -c ", script);
    write_quoted(script, command);
    fputs(" sh", script);
    bool is_whole = fclose(script) == 0 && length < LONGEST_COMMAND;
    FILE *stream = open_pipe(has_changes && is_whole ? text : command, mode);
    int saved_errno = errno;
    free(text);
    errno = saved_errno;
    return stream;
}
