// The functions of libc that the observer stands in front of. Each passes its call on unchanged.
#include "observer/hooks.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOOK __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

#define HOOKED(X)                                                                                                      \
    X(pthread_create) X(fork) X(setenv) X(putenv) X(unsetenv) X(sched_setaffinity) X(pthread_setaffinity_np)
#define DECLARE(name) static __typeof__(name) *_Atomic real_##name;
#define REAL(name) (real_##name ? real_##name : (real_##name = next_definition(#name)))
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
