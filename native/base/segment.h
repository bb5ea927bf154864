// Memory that other processes of the same user can read, with no descriptor, file or thread of ours, and no ptrace.
//
// It is a System V segment that is removed as soon as it is attached. Linux lets others attach it until its last user
// has gone, and then frees it, however that one ended. unspin/system/segments.py is the reader.
#pragma once

#include "base/system.h"

// A seccomp filter may kill for these calls, as systemd's and sandboxes' do, and cannot be asked. Only that of a whole
// container is trusted to return an error at worst.
bool segment_calls_are_safe(void);

// Zeroed. Null where the system refuses, or has few segments left for the programs that need them.
void *segment_create(size_t size);
void segment_detach(void *memory, size_t size);
