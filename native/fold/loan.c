#include "fold/loan.h"
#include "base/thread_local.h"
#include "fold/hindrances.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

// Enough for a signal handler, above the saved tiles. Only a page or two are ever touched otherwise.
#define SPARE_STACK_BYTES (256 * 1024)

#define BIT(signal) ((signal_set)1 << ((signal)-1))
// These come from what the running context does, and so are its own wherever it runs.
#define CAUSED_SIGNALS                                                                                                 \
    (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGSYS) | BIT(SIGPIPE) |              \
     BIT(SIGXFSZ) | BIT(SIGABRT))
#define HELD_SIGNALS (~(CAUSED_SIGNALS | BIT(SIGKILL) | BIT(SIGSTOP)))

// Not a thread-local, whose first use may allocate: come_home is called from handlers, and from inside allocators.
static pthread_key_t own_loan;
static _Atomic bool has_key;

static void create_key(void) { has_key = pthread_key_create(&own_loan, NULL) == 0; }

static struct loan *present_loan(void) { return has_key ? pthread_getspecific(own_loan) : NULL; }

static signal_set change_mask(int how, signal_set signals) {
    signal_set before = 0;
    call_kernel(SYS_rt_sigprocmask, how, (long)&signals, (long)&before, sizeof signals);
    return before;
}

void loan_begin(struct loan *own) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (folding_is_allowed) pthread_once(&once, create_key);
    own->stays_home = !has_key || pthread_setspecific(own_loan, own);
    own->thread_id = own_thread_id();
}

bool loan_prepare(struct loan *own) {
    if (likely(own->spare_stack)) return true;
    char *stack = mmap(NULL, SPARE_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return false;
    own->spare_stack = own->registers.tiles = stack;
    own->thread_pointer = thread_pointer();
    own->may_have_changed = true;
    return true;
}

void loan_forget(struct loan *own) {
    if (present_loan() == own) pthread_setspecific(own_loan, NULL);
    if (own->spare_stack) munmap(own->spare_stack, SPARE_STACK_BYTES);
}

static void stop(struct loan *own, struct loan *host) {
    save_thread_registers(&own->registers);
    host->present = own->registers.fp;
}

static void resume(struct loan *own) {
    const struct loan *carrier = PEEK(own->carrier);
    restore_thread_registers(&own->registers, (carrier ? carrier : own)->present);
    if (!carrier) change_mask(SIG_SETMASK, own->own_mask);
}

struct rest {
    struct loan *own;
    void (*duty)(void *), *argument;
};

static void rest_on_spare_stack(void *argument) {
    const struct rest rest = *(struct rest *)argument;
    rest.duty(rest.argument);
    set_thread_pointer(rest.own->thread_pointer);
}

void loan_rest(struct loan *own, void (*duty)(void *), void *argument) {
    own->own_mask = change_mask(SIG_BLOCK, HELD_SIGNALS);
    stop(own, own);
    call_on_stack(&own->stack_pointer, own->spare_stack + SPARE_STACK_BYTES, rest_on_spare_stack,
                  &(struct rest){own, duty, argument});
    resume(own);
}

void loan_pause(struct loan *own) {
    struct loan *carrier = PEEK(own->carrier);
    stop(own, carrier);
    switch_stack(&own->stack_pointer, carrier->resting_pointer);
    resume(own);
}

bool loans_have_like_masks(const struct loan *first, const struct loan *second) {
    return !((first->own_mask ^ second->own_mask) & CAUSED_SIGNALS);
}

static int alternate_stack_flags(void) {
    stack_t alternate = {.ss_flags = SS_DISABLE};
    call_kernel(SYS_sigaltstack, 0, (long)&alternate, 0, 0);
    return alternate.ss_flags;
}

// A handler's frame belongs to the thread that took the signal. It shows in the mask, or by its stack.
static bool is_in_handler(const struct loan *carrier) {
    bool holds_more = change_mask(SIG_BLOCK, 0) & CAUSED_SIGNALS & ~carrier->own_mask;
    return own_thread_id() != carrier->thread_id || holds_more || alternate_stack_flags() & SS_ONSTACK;
}

void come_home(void) {
    struct loan *own = present_loan();
    if (likely(!own)) return;
    const struct loan *carrier = own->carrier;
    own->may_have_changed = true;
    if (!carrier || is_in_handler(carrier)) return;
    if (own->state != DISPLACED) {
        own->asks_for_home = true;
        loan_pause(own);
    }
    if (loan_is_away(own)) change_mask(SIG_SETMASK, own->own_mask);
}

void stay_home(void) {
    struct loan *own = present_loan();
    if (own) own->stays_home = true;
    come_home();
}

void hold_signals(void) { change_mask(SIG_BLOCK, HELD_SIGNALS); }

signal_set loan_waiting_signals(const struct loan *own) {
    signal_set pending = 0;
    call_kernel(SYS_rt_sigpending, (long)&pending, sizeof pending, 0, 0);
    return pending & ~own->own_mask;
}

void loan_admit_signals(const struct loan *own) { change_mask(SIG_SETMASK, change_mask(SIG_SETMASK, own->own_mask)); }

static long niceness_of(pid_t thread) { return call_kernel(SYS_getpriority, PRIO_PROCESS, thread, 0, 0); }

static long policy_of(pid_t thread) { return call_kernel(SYS_sched_getscheduler, thread, 0, 0, 0); }

bool is_like_thread(pid_t other) {
    cpu_mask own_cpus, other_cpus;
    return get_affinity(&own_cpus) && get_affinity_of(other, &other_cpus) &&
           memcmp(&own_cpus, &other_cpus, sizeof own_cpus) == 0 && niceness_of(0) == niceness_of(other) &&
           policy_of(0) == policy_of(other) && alternate_stack_flags() & SS_DISABLE;
}
