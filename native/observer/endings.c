// All of this may run in a signal handler.
#include "observer/endings.h"
#include "observer/hooks.h"
#include "observer/libraries.h"
#include "observer/slot.h"
#include "observer/threads.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define MOST_STACK_READS 16

void note_birth(struct shared_header *header, bool forked) {
    struct shared_life life = {.pid = getpid(), .parent = getppid(), .forked = forked, .time_ns = monotonic_ns()};
    prctl(PR_GET_NAME, life.name);
    header->births[life.pid % MAX_BIRTHS] = life;
}

// For `pclose`, which keeps the child's PID to itself.
static struct shared_life youngest_child(const struct shared_header *header, uint64_t parent) {
    struct shared_life youngest = {0};
    for (const struct shared_life *life = header->births; life < header->births + MAX_BIRTHS; life++)
        if (life->parent == parent && life->time_ns > youngest.time_ns) youngest = *life;
    return youngest;
}

void note_child_status(pid_t pid, int status) {
    struct shared_header *header = shared_header();
    if (!header || !status || !(WIFEXITED(status) || WIFSIGNALED(status))) return;
    uint64_t parent = getpid();
    struct shared_life life = pid ? header->births[pid % MAX_BIRTHS] : youngest_child(header, parent);
    if (pid && life.pid != (uint64_t)pid) life = (struct shared_life){.pid = pid};
    life.parent = parent;
    life.time_ns = monotonic_ns();
    uint64_t number = count_up(&header->ending_count, 1);
    struct shared_ending *ending = &header->endings[(number - 1) % MAX_ENDINGS];
    ending->life = life;
    ending->status = status;
    ending->number = number;
}

// An uncaught exception ends in the C++ runtime, so the culprit is the nearest other library that the stack points at.
static struct library *raiser(const void *caller) {
    struct library *library = library_at(caller);
    uintptr_t words[64];
    char *stack = __builtin_frame_address(0);
    for (int round = 0; library && library->is_cpp_runtime && round < MOST_STACK_READS; round++) {
        // Through the kernel, since the stack may end here.
        struct iovec to = {words, sizeof words}, from = {stack + round * sizeof words, sizeof words};
        long size = syscall(SYS_process_vm_readv, getpid(), &to, 1, &from, 1, 0);
        for (long index = 0; index < size / (long)sizeof *words; index++) {
            struct library *found = library_at((void *)words[index]);
            if (found && !found->is_the_systems && words[index] - found->code_start < found->code_size) return found;
        }
    }
    return library;
}

void note_raised_signal(int number, const void *caller) {
    struct shared_slot *slot = claim_slot();
    // A handler that only prints a traceback raises the same signal again.
    if (!slot || slot->pid != (uint64_t)getpid() || slot->raised_signal == (uint64_t)number) return;
    int saved_errno = errno;
    slot->raising_library = publish_library(slot, slot->forked ? raiser(caller) : library_at(caller));
    slot->raised_in_worker = is_worker_of(slot->raising_library);
    slot->raised_signal = number;
    errno = saved_errno;
}
