// `system` and `popen`. libc's own start the shell by an inner call, in the process's environment as it stands.
#pragma once

#include "base/system.h"

#include <spawn.h>
#include <stdio.h>

typedef int spawner(pid_t *, const char *, const posix_spawn_file_actions_t *, const posix_spawnattr_t *, char *const *,
                    char *const *);
typedef FILE *pipe_opener(const char *command, const char *mode);

// `system` as POSIX describes it, on `spawn`.
int run_in_shell(spawner *spawn, const char *command);

// Only libc can make a stream that its pclose and fclose wait for. So its shell changes the variables, and replaces
// itself with the shell that runs the command.
FILE *open_shell(pipe_opener *open_pipe, const char *command, const char *mode);
