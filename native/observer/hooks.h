// What hooks.c calls. That file defines libc's names, so it cannot include base/system.h, which pins their versions.
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

typedef int create_function(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int create_observed_thread(create_function *create, pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*routine)(void *), void *argument);

// `name` may go on with "=value". A null value means that the variable is being unset.
void note_variable(const char *name, const char *value, const void *caller);
void note_mask(bool is_own, size_t size, const cpu_set_t *mask, const void *caller);
pid_t fork_observed(pid_t (*real_fork)(void));
void *next_definition(const char *name);

// `status` is as wait gives it. A PID of 0 stands for the child that was started last.
void note_child_status(pid_t pid, int status);
void note_raised_signal(int number, const void *caller);
// No BLAS has smaller buffers.
#define LEAST_BUFFER_BYTES (16 << 20)
void note_mapping(size_t size, const void *caller);
void note_loader_error(const char *message);
// Call with errno as the failed mmap left it.
void note_refused_mapping(size_t size, const void *caller);
void note_main_counts(const void *caller);
