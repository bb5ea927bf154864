// Judges whether a program can take unspin's libraries, from its file. All of it but `note_own_libc` is safe in a
// signal handler and after vfork, and uses little stack. When in doubt the answer is no.
#pragma once

#include "base/system.h"

#define LONGEST_PATH 4096

// A file, named as for execveat. With `is_searched` it is looked for on PATH, unless it has a slash.
// A folder of -1 is a working folder that is unknown.
struct program {
    int folder;
    const char *path;
    bool is_searched;
    bool falls_back_to_shell; // as execvp does for a script without #!
    char *const *arguments;
};

// Call once, before any of the others.
void note_own_libc(void);

// Whether a library can be read once this process has become another program.
bool is_readable(const char *path);

// The same for every user, by the modes along an absolute path, which is changed meanwhile.
bool is_open_to_anyone(char *path);

// Who would load our libraries, and take their entries back. A static launcher only passes them on.
enum reach { REACHES_NOBODY, REACHES_PROGRAM, REACHES_ITS_CHILD };

enum reach judge_program(const struct program *program);

// Whether this process sends its environment to another machine, for a job's script or a program that takes them there.
bool sends_a_script(char *const *arguments);
bool sends_a_program(char *const *arguments);

// Ollama's server, which is in Go, and starts the runner of each model without libc.
bool starts_itself_unseen(char *const *arguments);
