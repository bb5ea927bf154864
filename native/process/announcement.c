// UNSPIN_LOG: a line as each process starts, on standard error or at the end of a file.
#include "sizing/counts.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char *log_path; // null for standard error

// One write, so that the lines of processes which start together do not mix.
static void announce(const char *details) {
    char line[PIPE_BUF];
    int length = snprintf(line, sizeof line - 1, "unspin: %s in %.100s, pid %d: %.3000s",
                          unspin_is_disabled() ? "off" : "on", program_invocation_short_name, getpid(), details);
    for (int i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ') line[i] = '?';
    line[length++] = '\n';
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    long file = log_path ? call_kernel(SYS_openat, AT_FDCWD, (long)log_path, flags, 0666) : -1;
    call_kernel(SYS_write, file < 0 ? STDERR_FILENO : file, (long)line, length, 0);
    if (file >= 0) call_kernel(SYS_close, file, 0, 0, 0);
}

static void announce_fork(void) {
    char details[32];
    snprintf(details, sizeof details, "forked from pid %d", getppid());
    announce(details);
}

static void announce_counts(void) {
    char counts[128] = "counts kept", details[PATH_MAX];
    claim_share();
    if (!counts_are_kept()) {
        struct counts own = own_counts();
        snprintf(counts, sizeof counts, "a budget of %u thread%s", own.share.cpus, own.share.cpus == 1 ? "" : "s");
    }
    Dl_info library = {0};
    dladdr((void *)announce_counts, &library);
    const char *path = library.dli_fname ? library.dli_fname : "";
    // The hand-over marks its entries by the way in which they begin.
    for (const char *mark; (mark = strstr(path, "/./"));) path = mark + 2;
    snprintf(details, sizeof details, "%s, runtime %s", counts, path);
    announce(details);
}

__attribute__((constructor)) static void announce_start(void) {
    const char *wish = secure_getenv("UNSPIN_LOG");
    if (!is_a_yes(wish)) return;
    int saved_errno = errno;
    if (wish[0] == '/') log_path = strdup(wish);
    if (unspin_is_disabled())
        announce("UNSPIN_DISABLE is set");
    else
        announce_counts();
    // Python's forks are workers. A shell's are about to start programs, which have lines of their own.
    if (dlsym(RTLD_DEFAULT, "Py_IsInitialized"))
        pthread_atfork(NULL, NULL, announce_fork);
    else
        dlerror();
    errno = saved_errno;
}
