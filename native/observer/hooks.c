// The functions of libc that the observer stands in front of. Each passes its call on unchanged.
#include "observer/hooks.h"

#undef NDEBUG // for the declaration of __assert_fail
#include <assert.h>
#include <dlfcn.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOOK __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

// clang-format off
#define HOOKED(X)                                                                                                      \
    X(pthread_create) X(fork) X(setenv) X(putenv) X(unsetenv) X(sched_setaffinity) X(pthread_setaffinity_np)           \
    X(wait) X(waitpid) X(wait3) X(wait4) X(waitid) X(pclose) X(raise) X(abort) X(sem_wait) X(dlerror) X(mmap)      \
    X(__assert_fail)
// clang-format on
#define DECLARE(name) static __typeof__(name) *_Atomic real_##name;
#define REAL(name) (real_##name ? (void)0 : (void)(real_##name = next_definition(#name)), atomic_load(&real_##name))
#define RESOLVE(name) (void)REAL(name);

HOOKED(DECLARE)

// Another library's constructor may call a hook sooner; after this, no hook needs the loader's lock.
__attribute__((constructor)) static void resolve_hooks(void){HOOKED(RESOLVE)}

HOOK int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument) {
    return create_observed_thread(REAL(pthread_create), thread, attributes, routine, argument);
}

HOOK pid_t fork(void) { return fork_observed(REAL(fork)); }

// libc declares these arguments non-null, yet answers a null name with EINVAL. This keeps the compiler from assuming.
static const char *as_given(const char *volatile text) { return text; }

HOOK int setenv(const char *name, const char *value, int overwrite) {
    if (as_given(name) && as_given(value) && (overwrite || !getenv(name))) note_variable(name, value, CALLER);
    return REAL(setenv)(name, value, overwrite);
}

HOOK int putenv(char *entry) {
    const char *equals = strchr(entry, '=');
    note_variable(entry, equals ? equals + 1 : NULL, CALLER);
    return REAL(putenv)(entry);
}

HOOK int unsetenv(const char *name) {
    if (as_given(name) && getenv(name)) note_variable(name, NULL, CALLER);
    return REAL(unsetenv)(name);
}

HOOK int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *mask) {
    int result = REAL(sched_setaffinity)(pid, size, mask);
    if (result == 0) note_mask(pid == 0 || pid == getpid(), size, mask, CALLER);
    return result;
}

HOOK int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *mask) {
    int result = REAL(pthread_setaffinity_np)(thread, size, mask);
    if (result == 0) note_mask(pthread_equal(thread, pthread_self()), size, mask, CALLER);
    return result;
}

static pid_t after_wait(pid_t child, int found, int *status) {
    if (child <= 0) return child;
    note_child_status(child, found);
    if (status) *status = found;
    return child;
}

#define WAIT_THROUGH(call)                                                                                             \
    int found = 0;                                                                                                     \
    pid_t child = call;                                                                                                \
    return after_wait(child, found, status)

HOOK pid_t wait(int *status) { WAIT_THROUGH(REAL(wait)(&found)); }

HOOK pid_t waitpid(pid_t pid, int *status, int options) { WAIT_THROUGH(REAL(waitpid)(pid, &found, options)); }

HOOK pid_t wait3(int *status, int options, struct rusage *usage) { WAIT_THROUGH(REAL(wait3)(&found, options, usage)); }

HOOK pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage) {
    WAIT_THROUGH(REAL(wait4)(pid, &found, options, usage));
}

HOOK int waitid(idtype_t kind, id_t id, siginfo_t *info, int options) {
    int result = REAL(waitid)(kind, id, info, options);
    if (result != 0 || !info || !info->si_pid) return result;
    if (info->si_code == CLD_EXITED) note_child_status(info->si_pid, W_EXITCODE(info->si_status, 0));
    if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED) note_child_status(info->si_pid, info->si_status);
    return result;
}

HOOK int pclose(FILE *stream) {
    int status = REAL(pclose)(stream);
    if (status > 0) note_child_status(0, status);
    return status;
}

HOOK int raise(int number) {
    note_raised_signal(number, CALLER);
    return REAL(raise)(number);
}

HOOK void abort(void) {
    note_raised_signal(SIGABRT, CALLER);
    REAL(abort)();
    __builtin_unreachable();
}

HOOK void __assert_fail(const char *assertion, const char *file, unsigned line, const char *function) {
    note_raised_signal(SIGABRT, CALLER);
    REAL(__assert_fail)(assertion, file, line, function);
    __builtin_unreachable();
}

HOOK int sem_wait(sem_t *semaphore) {
    note_main_counts(CALLER);
    return REAL(sem_wait)(semaphore);
}

HOOK char *dlerror(void) {
    char *message = REAL(dlerror)();
    if (message) note_loader_error(message);
    return message;
}

// An allocator maps memory before our constructor has run, and looking for the real function would call it again.
// ThreadSanitizer too maps a few pages before it can follow a call.
HOOK __attribute__((no_sanitize("thread"))) void *mmap(void *address, size_t size, int protection, int flags, int file,
                                                       off_t offset) {
    void *memory = real_mmap
                       ? real_mmap(address, size, protection, flags, file, offset)
                       : (void *)syscall(SYS_mmap, address, size, (long)protection, (long)flags, (long)file, offset);
    if (memory == MAP_FAILED)
        note_refused_mapping(size, CALLER);
    else if (size >= LEAST_BUFFER_BYTES)
        note_mapping(size, CALLER);
    return memory;
}

HOOK void *mmap64(void *address, size_t size, int protection, int flags, int file, off64_t offset)
    __attribute__((alias("mmap")));
