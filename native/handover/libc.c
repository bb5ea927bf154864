#include "handover/libc.h"
#include "handover/children.h"
#include "handover/shell.h"
#include "loader/objects.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Unversioned, so that every import binds to them.
#define EXPORT_AS(name) EXPORT __typeof__(hand_over_##name) exported_##name __asm__(#name) ALIAS(hand_over_##name);
#define ALIAS(function) __attribute__((alias(#function)))

enum function { EXECVE, EXECVPE, FEXECVE, EXECVEAT, SPAWN, SPAWNP, POPEN, FUNCTION_COUNT };

static const char *const names[FUNCTION_COUNT] = {"execve",      "execvpe",      "fexecve", "execveat",
                                                  "posix_spawn", "posix_spawnp", "popen"};
static void *_Atomic next_functions[FUNCTION_COUNT];
static _Atomic bool has_functions, was_preloaded;

static void *find_next(enum function function) {
    // After a dlopen, all that the program calls comes before us, other preloads included.
    void *scope = was_preloaded ? RTLD_NEXT : RTLD_DEFAULT, *address = dlsym(scope, names[function]);
#if defined(__x86_64__)
    // An older glibc gives the first of two versions here.
    if ((function == SPAWN || function == SPAWNP) && address == dlvsym(scope, names[function], "GLIBC_2.2.5")) {
        void *current = dlvsym(scope, names[function], "GLIBC_2.15");
        if (current) address = current;
    }
#endif
    // Only execveat can be missing, and then a dlopened library finds its own.
    return is_in_unspin(address) ? NULL : address;
}

void find_libc_functions(void) {
    if (has_functions) return;
    was_preloaded = we_were_preloaded();
    note_own_libc();
    for (enum function function = 0; function < FUNCTION_COUNT; function++)
        next_functions[function] = find_next(function);
    dlerror();
    has_functions = true;
}

struct request {
    enum function function;
    struct program program;
    int flags;
    pid_t *child;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int call_next(void *argument, char *const *entries) {
    const struct request *request = argument;
    const struct program *program = &request->program;
    void *next = next_functions[request->function];
    switch (request->function) {
    case SPAWN:
    case SPAWNP:
        return ((spawner *)next)(request->child, program->path, request->actions, request->attributes,
                                 program->arguments, entries);
    case FEXECVE:
        ((__typeof__(fexecve) *)next)(program->folder, program->arguments, entries);
        return errno;
    case EXECVEAT:
        if (next)
            ((int (*)(int, const char *, char *const *, char *const *, int))next)(
                program->folder, program->path, program->arguments, entries, request->flags);
        else
            syscall(SYS_execveat, program->folder, program->path, program->arguments, entries, request->flags);
        return errno;
    default:
        ((__typeof__(execve) *)next)(program->path, program->arguments, entries);
        return errno;
    }
}

static int start(struct request *request, char *const *entries) {
    find_libc_functions(); // another library's constructor may be first
    if (!request->program.path) return call_next(request, entries);
    return start_child(&request->program, entries, call_next, request);
}

static int execute(enum function function, int folder, const char *path, char *const *arguments, char *const *entries,
                   int flags) {
    bool is_searched = function == EXECVPE;
    struct request request = {function, {folder, path, is_searched, is_searched, arguments}, .flags = flags};
    errno = start(&request, entries);
    return -1;
}

static int hand_over_execve(const char *path, char *const *arguments, char *const *entries) {
    return execute(EXECVE, AT_FDCWD, path, arguments, entries, 0);
}

static int hand_over_execvpe(const char *name, char *const *arguments, char *const *entries) {
    return execute(EXECVPE, AT_FDCWD, name, arguments, entries, 0);
}

static int hand_over_execv(const char *path, char *const *arguments) {
    return hand_over_execve(path, arguments, environ);
}

static int hand_over_execvp(const char *name, char *const *arguments) {
    return hand_over_execvpe(name, arguments, environ);
}

static int hand_over_fexecve(int file, char *const *arguments, char *const *entries) {
    return execute(FEXECVE, file, "", arguments, entries, 0);
}

static int hand_over_execveat(int folder, const char *path, char *const *arguments, char *const *entries, int flags) {
    return execute(EXECVEAT, folder, path, arguments, entries, flags);
}

static int execute_list(enum function function, const char *path, const char *first, va_list rest, bool has_entries) {
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *each = first; each; each = va_arg(counted, const char *)) count++;
    va_end(counted);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t index = 1; index <= count; index++) arguments[index] = va_arg(rest, char *);
    return execute(function, AT_FDCWD, path, arguments, has_entries ? va_arg(rest, char **) : environ, 0);
}

#define DEFINE_LIST_FORM(name, function, has_entries)                                                                  \
    static int hand_over_##name(const char *path, const char *first, ...) {                                            \
        va_list rest;                                                                                                  \
        va_start(rest, first);                                                                                         \
        int result = execute_list(function, path, first, rest, has_entries);                                           \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }

DEFINE_LIST_FORM(execl, EXECVE, false)
DEFINE_LIST_FORM(execle, EXECVE, true)
DEFINE_LIST_FORM(execlp, EXECVPE, false)

static int hand_over_posix_spawn(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,
                                 const posix_spawnattr_t *attributes, char *const *arguments, char *const *entries) {
    return start(&(struct request){SPAWN, {AT_FDCWD, path, false, false, arguments}, 0, child, actions, attributes},
                 entries);
}

static int hand_over_posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                                  const posix_spawnattr_t *attributes, char *const *arguments, char *const *entries) {
    return start(&(struct request){SPAWNP, {AT_FDCWD, name, true, false, arguments}, 0, child, actions, attributes},
                 entries);
}

static int hand_over_system(const char *command) { return run_in_shell(hand_over_posix_spawn, command); }

static FILE *hand_over_popen(const char *command, const char *mode) {
    find_libc_functions();
    return open_shell(next_functions[POPEN], command, mode);
}

// clang-format off
#define HOOKS(X)                                                                                                       \
    X(execve) X(execv) X(execvp) X(execvpe) X(execl) X(execle) X(execlp) X(fexecve) X(execveat)                        \
    X(posix_spawn) X(posix_spawnp) X(system) X(popen)
// clang-format on
#define ROW(name) {#name, hand_over_##name},

HOOKS(EXPORT_AS)

void redirect_starts_of(const struct image *image) {
    static const struct {
        const char *name;
        void *function;
    } hooks[] = {HOOKS(ROW)};
    if (was_preloaded) return;
    // Its calls come from ours. Or it is a program whose own stub stands for the function, and would lead back to us.
    for (enum function function = 0; function < FUNCTION_COUNT; function++)
        if (image_holds(image, next_functions[function])) return;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);)
        for (size_t i = 0; i < COUNT_OF(hooks); i++)
            if (*import.name == *hooks[i].name && strcmp(import.name, hooks[i].name) == 0)
                image_rewrite_slot(image, import.slot, hooks[i].function);
}
