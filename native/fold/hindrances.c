#include "fold/hindrances.h"
#include "fold/context.h"

#include <dlfcn.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

_Atomic bool folding_is_allowed, folding_is_ruled_out;
uint64_t random_folding_seed;
static bool is_wanted;

bool folding_is_unwanted(void) {
    const char *seed = getenv("UNSPIN_FOLD_AT_RANDOM");
    random_folding_seed = seed && *seed ? strtoull(seed, NULL, 0) * 2 + 1 : 0;
    return unspin_is_disabled() || is_switched_on("UNSPIN_NO_FOLDING");
}

bool folding_starts(void) {
    folding_is_ruled_out = !contexts_can_move();
    is_wanted = !folding_is_unwanted();
    bool is_allowed = is_wanted && !folding_is_ruled_out;
    folding_is_allowed = is_allowed;
    return is_allowed;
}

bool stacks_can_switch(void) {
    bool is_sanitized = dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path");
    if (!is_sanitized) dlerror();
    return !is_sanitized && contexts_can_move();
}

void end_folding(void) { folding_is_allowed = false; }

static bool defines_a_hindrance(const struct image *image) {
    static const char *const marks[] = {
        "__sanitizer_set_report_path", // every sanitizer follows each thread's stack
        "__rseq_abi",                  // a restartable sequence is restarted only on its own thread
        "_cgo_topofstack",             // Go signals its threads without libc
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (image_find_symbol(image, marks[i], NULL)) return true;
    return strncmp(image_file_name(image), "vgpreload_", 10) == 0;
}

bool is_a_collector(const struct image *image, void *unused) {
    (void)unused;
    return image_imports(image, "sigsuspend") && image_imports(image, "pthread_kill") &&
           image_imports(image, "sem_post");
}

static bool imports_a_hindrance(const struct image *image) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        // The kernel knows the owner of a priority-inheriting mutex by its thread.
        if (strcmp(import.name, "pthread_mutexattr_setprotocol") == 0) return true;
        if (strncmp(import.name, "__rseq_", 7) == 0) return !image_find_symbol(image, "gnu_get_libc_version", NULL);
    }
    return is_a_collector(image, NULL);
}

void note_hindrances_in(const struct image *image) {
    if (!is_wanted || folding_is_ruled_out || !(defines_a_hindrance(image) || imports_a_hindrance(image))) return;
    folding_is_ruled_out = true;
    end_folding();
}

static bool has_handler(int signal) {
    uintptr_t action[4] = {0}; // the kernel's form, which begins with the handler
    call_kernel(SYS_rt_sigaction, signal, 0, (long)action, sizeof(uint64_t));
    return action[0] > (uintptr_t)SIG_IGN;
}

static bool is_traced(void) {
    char status[512];
    read_text_file("/proc/thread-self/status", status, sizeof status);
    const char *field = strstr(status, "\nTracerPid:\t");
    return field && field[strlen("\nTracerPid:\t")] != '0';
}

bool folding_is_hindered_now(void) {
    long policy = call_kernel(SYS_sched_getscheduler, 0, 0, 0, 0) & ~SCHED_RESET_ON_FORK;
    bool takes_turns = policy == SCHED_OTHER || policy == SCHED_BATCH || policy == SCHED_IDLE;
    return !takes_turns || has_handler(SIGPROF) || has_handler(SIGVTALRM) || is_traced();
}
