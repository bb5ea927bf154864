#include "handover/libc.h"
#include "handover/children.h"
#include "handover/shell.h"
#include "loader/objects.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Unversioned, so that every import binds to them.
#define EXPORT_AS(name, number)                                                                                        \
    EXPORT __typeof__(hand_over_##name) exported_##name __asm__(#name) ALIAS(hand_over_##name);
#define ALIAS(function) __attribute__((alias(#function)))

// clang-format off
#define HOOKS(X)                                                                                                       \
    X(execve, EXECVE) X(execvpe, EXECVPE) X(fexecve, FEXECVE) X(execveat, EXECVEAT) X(posix_spawn, SPAWN)              \
    X(posix_spawnp, SPAWNP) X(popen, POPEN) X(execv, EXECV) X(execvp, EXECVP) X(system, SYSTEM) X(execl, EXECL)        \
    X(execle, EXECLE) X(execlp, EXECLP)
// clang-format on
#define NUMBER(name, number) number,
#define NAME(name, number) #name,
#define OURS(name, number) hand_over_##name,

// From EXECV on, ours are built on the others, and a function has a next one only where that is not libc's.
enum function { HOOKS(NUMBER) FUNCTION_COUNT };

static const char *const names[FUNCTION_COUNT] = {HOOKS(NAME)};
static void *_Atomic next_functions[FUNCTION_COUNT];
static _Atomic bool has_functions, was_preloaded;

void (*_Atomic before_starting_a_program)(void);

static void prepare(void) {
    find_libc_functions(); // another library's constructor may be first
    void (*before)(void) = before_starting_a_program;
    if (before) before();
}

static bool is_replacement(const void *address, const struct image *libc) {
    const struct link_map *object = image_holds(libc, address) ? NULL : object_at(address);
    return object && !strstr(object->l_name, "/libunspin");
}

static void *find_next(enum function function, const struct image *libc) {
    // After a dlopen, all that the program calls comes before us, other preloads included.
    void *scope = was_preloaded ? RTLD_NEXT : RTLD_DEFAULT, *address = dlsym(scope, names[function]);
#if defined(__x86_64__)
    // An older glibc gives the first of two versions here.
    if ((function == SPAWN || function == SPAWNP) && address == dlvsym(scope, names[function], "GLIBC_2.2.5")) {
        void *current = dlvsym(scope, names[function], "GLIBC_2.15");
        if (current) address = current;
    }
#endif
    if (function >= EXECV && !is_replacement(address, libc)) return NULL;
    // Only execveat can be missing, and then a dlopened library finds its own.
    return is_in_unspin(address) ? NULL : address;
}

void find_libc_functions(void) {
    if (has_functions) return;
    was_preloaded = we_were_preloaded();
    note_own_libc();
    struct link_map *object = object_at(gnu_get_libc_version());
    struct image libc = {0};
    if (object) image_of(object, &libc);
    for (enum function function = 0; function < FUNCTION_COUNT; function++)
        next_functions[function] = find_next(function, &libc);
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
    void *old_version;
};

static int call_next(void *argument, char *const *entries) {
    const struct request *request = argument;
    const struct program *program = &request->program;
    void *next = request->old_version ? request->old_version : next_functions[request->function];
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
    prepare();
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

// Another library's own version, which the program would have called without us.
static void *replacement_of(enum function function) {
    prepare();
    return next_functions[function];
}

static int hand_over_execv(const char *path, char *const *arguments) {
    __typeof__(execv) *theirs = replacement_of(EXECV);
    return theirs ? theirs(path, arguments) : hand_over_execve(path, arguments, environ);
}

static int hand_over_execvp(const char *name, char *const *arguments) {
    __typeof__(execvp) *theirs = replacement_of(EXECVP);
    return theirs ? theirs(name, arguments) : hand_over_execvpe(name, arguments, environ);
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

// glibc's struct __spawn_action, which has kept this form since it gained the two that change the folder.
struct file_action {
    enum { CLOSES, DUPLICATES, OPENS, CHANGES_FOLDER, CHANGES_TO_OPEN_FOLDER } kind;
    uint64_t details[3];
};

// Where a relative path leads from. After a change that is no folder, so only an absolute path finds a program.
static int folder_after(const posix_spawn_file_actions_t *actions) {
    for (int i = 0; actions && i < actions->__used; i++) {
        const struct file_action *action = (const struct file_action *)actions->__actions + i;
        if (action->kind == CHANGES_FOLDER || action->kind == CHANGES_TO_OPEN_FOLDER) return -1;
    }
    return AT_FDCWD;
}

// Before glibc 2.15, a script without #! was given to the shell, and code that was linked then still has that.
static void *old_version_for(enum function function, const void *caller) {
    struct link_map *object = object_at(caller);
    struct image image;
    if (!object || !image_of(object, &image)) return NULL;
    struct import import;
    for (size_t cursor = 0; image_next_import(&image, &cursor, &import);) {
        const char *version = strcmp(import.name, names[function]) ? NULL : image_import_version(&image, &import);
        if (version && strcmp(version, "GLIBC_2.2.5") == 0)
            return dlvsym(was_preloaded ? RTLD_NEXT : RTLD_DEFAULT, names[function], version);
    }
    return NULL;
}

static int spawn(struct request *request, char *const *entries, const void *caller) {
    request->program.folder = folder_after(request->actions);
    int error = start(request, entries);
    if (error != ENOEXEC || !(request->old_version = old_version_for(request->function, caller))) return error;
    request->program.falls_back_to_shell = true;
    return start(request, entries);
}

#define DEFINE_SPAWN(name, function)                                                                                   \
    static int hand_over_##name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,             \
                                const posix_spawnattr_t *attributes, char *const *arguments, char *const *entries) {   \
        struct program program = {.path = path, .is_searched = function == SPAWNP, .arguments = arguments};            \
        struct request request = {function, program, 0, child, actions, attributes, NULL};                             \
        return spawn(&request, entries, __builtin_return_address(0));                                                  \
    }

DEFINE_SPAWN(posix_spawn, SPAWN)
DEFINE_SPAWN(posix_spawnp, SPAWNP)

static int hand_over_system(const char *command) {
    __typeof__(system) *theirs = replacement_of(SYSTEM);
    return theirs ? theirs(command) : run_in_shell(hand_over_posix_spawn, command);
}

static FILE *hand_over_popen(const char *command, const char *mode) {
    prepare();
    return open_shell(next_functions[POPEN], command, mode);
}

HOOKS(EXPORT_AS)

void redirect_starts_of(const struct image *image) {
    static void *const ours[FUNCTION_COUNT] = {HOOKS(OURS)};
    if (was_preloaded) return;
    // Its calls come from ours. Or it is a program whose own stub stands for the function, and would lead back to us.
    for (enum function function = 0; function < EXECV; function++)
        if (image_holds(image, next_functions[function])) return;
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);)
        for (enum function function = 0; function < FUNCTION_COUNT; function++) {
            if (*import.name != *names[function] || strcmp(import.name, names[function])) continue;
            if (function < EXECV || !next_functions[function]) image_rewrite_slot(image, import.slot, ours[function]);
        }
}
