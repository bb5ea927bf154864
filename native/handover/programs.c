#include "handover/programs.h"
#include "handover/variables.h"
#include "loader/elf_file.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEAD_BYTES = 256, MOST_INTERPRETERS = 4, MOST_LAUNCHER_ARGUMENTS = 64, LOADER_NAMES_BYTES = 8192 };

enum kind { NO_PROGRAM, REFUSES, IS_STATIC, TAKES };

static struct stat own_loader;
// What our libraries need beside libc itself. A small root folder may lack them.
static const char *libc_parts[2];

// Raw system calls are no cancellation points, and other preloads' versions may allocate.
static bool get_status(int folder, const char *path, struct stat *status) {
    return syscall(SYS_newfstatat, folder, path, status, AT_EMPTY_PATH) == 0;
}

static bool is_permitted(int folder, const char *path, int mode) {
    return syscall(SYS_faccessat, folder, path, mode) == 0;
}

static int open_file(int folder, const char *path) {
    return (int)syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static const char *file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static bool is_among(const char *name, const char *const *names) {
    while (*names && strcmp(name, *names)) names++;
    return *names;
}

void note_own_libc(void) {
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        const char *name = file_name(object->l_name);
        if (object->l_addr == _r_debug.r_ldbase) get_status(AT_FDCWD, object->l_name, &own_loader);
        if (strcmp(name, "libpthread.so.0") == 0) libc_parts[0] = object->l_name;
        if (strcmp(name, "libdl.so.2") == 0) libc_parts[1] = object->l_name;
    }
}

bool is_readable(const char *path) {
    // `access` leaves out the capabilities that a changed user loses at exec, and only `open` meets a sandbox's rules.
    int file = is_permitted(AT_FDCWD, path, R_OK) ? open_file(AT_FDCWD, path) : -1;
    return file >= 0 && syscall(SYS_close, file) == 0;
}

// Another glibc, such as Nix's or a container's, has to be recent. Its loader names its versions near the start.
static bool is_recent_glibc(const char *loader) {
    static const char version[] = "GLIBC_2.34";
    const struct elf_file file = {.descriptor = open_file(AT_FDCWD, loader)};
    if (file.descriptor < 0) return false;
    char bytes[HEAD_BYTES];
    bool is_found = false;
    for (size_t offset = 0; !is_found && offset < LOADER_NAMES_BYTES; offset += sizeof bytes - sizeof version)
        is_found = memmem(bytes, elf_read(&file, bytes, sizeof bytes, offset), version, sizeof version);
    syscall(SYS_close, file.descriptor);
    return is_found;
}

static bool suits_our_libraries(const char *loader) {
    struct stat status;
    if (!get_status(AT_FDCWD, loader, &status)) return false;
    for (size_t i = 0; i < COUNT_OF(libc_parts); i++)
        if (libc_parts[i] && !is_permitted(AT_FDCWD, libc_parts[i], R_OK)) return false;
    return (status.st_dev == own_loader.st_dev && status.st_ino == own_loader.st_ino) || is_recent_glibc(loader);
}

static enum kind judge_elf(const struct elf_file *file) {
    Elf64_Phdr segment;
    enum elf_search search = elf_find_segment(file, PT_INTERP, &segment);
    if (search != ELF_FOUND) return search == ELF_ABSENT ? IS_STATIC : REFUSES;
    char loader[HEAD_BYTES];
    loader[elf_read(file, loader, sizeof loader - 1, segment.p_offset)] = '\0';
    return *loader && suits_our_libraries(loader) ? TAKES : REFUSES;
}

static enum kind judge_file(int folder, const char *path, bool falls_back_to_shell) {
    char head[HEAD_BYTES];
    for (int depth = 0; depth <= MOST_INTERPRETERS; depth++) {
        struct stat status;
        if (!get_status(folder, path, &status) || !S_ISREG(status.st_mode) || !(status.st_mode & 0111))
            return depth ? REFUSES : NO_PROGRAM;
        bool is_opened = *path;
        int descriptor = is_opened ? open_file(folder, path) : folder;
        if (descriptor < 0) return REFUSES;
        struct elf_file file;
        enum elf_kind format = elf_from_descriptor(&file, descriptor);
        size_t length = format == NOT_ELF ? elf_read(&file, head, sizeof head - 1, 0) : 0;
        head[length] = '\0';
        enum kind kind = format == NATIVE_ELF && !(status.st_mode & (S_ISUID | S_ISGID)) ? judge_elf(&file) : REFUSES;
        if (is_opened) syscall(SYS_close, descriptor);
        // What a static interpreter starts is in the script, not in the arguments.
        if (format != NOT_ELF) return depth && kind == IS_STATIC ? REFUSES : kind;
        if (strncmp(head, "#!", 2) == 0) {
            char *interpreter = head + 2 + strspn(head + 2, " \t");
            interpreter[strcspn(interpreter, " \t\n")] = '\0';
            path = interpreter;
        } else if (falls_back_to_shell && length && strlen(head) == length) {
            path = "/bin/sh";
        } else {
            return REFUSES;
        }
        if (folder >= 0) folder = AT_FDCWD;
    }
    return REFUSES;
}

static enum kind judge_on_path(int working_folder, const char *name, bool falls_back_to_shell) {
    size_t name_length = strlen(name);
    if (!name_length || name_length >= LONGEST_PATH) return NO_PROGRAM;
    if (strchr(name, '/')) return judge_file(working_folder, name, falls_back_to_shell);
    const char *folder = get_variable("PATH");
    for (folder = folder ? folder : "/bin:/usr/bin";; folder++) {
        size_t length = strcspn(folder, ":");
        if (length + name_length < LONGEST_PATH) {
            char path[length + name_length + sizeof "/"], *end = mempcpy(path, folder, length);
            if (length) *end++ = '/';
            strcpy(end, name);
            if (*path != '/' && working_folder != AT_FDCWD) return REFUSES;
            enum kind kind = NO_PROGRAM;
            if (is_permitted(AT_FDCWD, path, X_OK)) kind = judge_file(working_folder, path, falls_back_to_shell);
            if (kind != NO_PROGRAM) return kind;
        }
        if (!*(folder += length)) return NO_PROGRAM;
    }
}

static bool names_a_container(const char *argument) {
    return strncmp(argument, "--container", strlen("--container")) == 0;
}

static bool may_name_another_root(const char *argument) {
    if (names_a_container(argument)) return true;
    int folder = (int)syscall(SYS_openat, AT_FDCWD, argument, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return false;
    bool has_libraries = is_permitted(folder, "lib", F_OK) || is_permitted(folder, "lib64", F_OK);
    syscall(SYS_close, folder);
    return has_libraries;
}

// We cannot stand in front of a launcher's own exec, so the program that its arguments name is judged in its place.
static bool names_a_taker(char *const *arguments, bool (*is_obstacle)(const char *)) {
    enum kind kind = NO_PROGRAM;
    for (int index = 0; kind == NO_PROGRAM && index < MOST_LAUNCHER_ARGUMENTS && arguments[index]; index++) {
        if (is_obstacle(arguments[index])) return false;
        if (*arguments[index] != '-') kind = judge_on_path(AT_FDCWD, arguments[index], false);
    }
    return kind == TAKES;
}

static bool launches_a_taker(char *const *arguments) {
    static const char *const shells[] = {"sh", "ash", "bash", "busybox", NULL};
    if (!arguments || !arguments[0] || !arguments[1] || is_among(file_name(*arguments), shells)) return false;
    // As in `go test`.
    bool has_subcommand = !strchr(arguments[1], '/') && strncmp(arguments[1], "python", strlen("python"));
    return !may_name_another_root(arguments[1]) && names_a_taker(arguments + 1 + has_subcommand, may_name_another_root);
}

bool is_open_to_anyone(char *path) {
    for (char *end = path + 1;; end++) {
        char letter = *end;
        if (letter && letter != '/') continue;
        struct stat status;
        *end = '\0';
        bool is_open = get_status(AT_FDCWD, path, &status) && status.st_mode & (letter ? S_IXOTH : S_IROTH);
        *end = letter;
        if (!is_open || !letter) return is_open;
    }
}

enum reach judge_program(const struct program *program) {
    // The loader would run in its secure mode.
    if (getuid() != geteuid() || getgid() != getegid()) return REACHES_NOBODY;
    enum kind kind = program->is_searched ? judge_on_path(program->folder, program->path, program->falls_back_to_shell)
                                          : judge_file(program->folder, program->path, program->falls_back_to_shell);
    if (kind == TAKES) return REACHES_PROGRAM;
    return kind == IS_STATIC && launches_a_taker(program->arguments) ? REACHES_ITS_CHILD : REACHES_NOBODY;
}

bool sends_a_script(char *const *arguments) {
    static const char *const names[] = {"sbatch", "qsub", "bsub", NULL};
    return arguments && *arguments && is_among(file_name(*arguments), names);
}

bool starts_itself_unseen(char *const *arguments) {
    static const char *const commands[] = {"serve", "start", NULL};
    return arguments && arguments[0] && arguments[1] && strcmp(file_name(*arguments), "ollama") == 0 &&
           is_among(arguments[1], commands);
}

bool sends_a_program(char *const *arguments) {
    static const char *const names[] = {"srun", "mpirun", "mpirun_rsh", "mpiexec", "mpiexec.hydra", "qrsh", NULL};
    return arguments && *arguments && is_among(file_name(*arguments), names) &&
           names_a_taker(arguments + 1, names_a_container);
}
