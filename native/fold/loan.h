// Lets one thread run what another was doing, on that one's stack and with its thread-local state.
//
// A thread *rests* by leaving its own context for a small spare stack. From there it can lend that context, or carry
// contexts that others have lent. Code on the spare stack must touch no thread-local, errno included, and do no
// floating-point arithmetic: both belong to the context. Signals wait meanwhile, so that a handler always runs as the
// thread that it was meant for.
#pragma once

#include "fold/context.h"
#include "wait/waiting.h"

enum loan_state {
    AT_HOME,     // on its own thread
    LENT,        // stopped, for any thread to take
    RESTING,     // stopped while its thread carries others
    TAKEN,       // running on `carrier`
    DISPLACED,   // the same, while its own thread runs another and may be waiting for it
    CALLED_HOME, // stopped, and only its own thread may resume it
};

typedef uint64_t signal_set;

struct loan {
    _Atomic uint32_t state; // whoever changes it to TAKEN or CALLED_HOME acquires the context
    struct bell bell;       // wakes the thread while it rests
    struct loan *_Atomic carrier;
    _Atomic bool is_wanted; // at home, as soon as its carrier is done with it
    _Atomic uint32_t runs;  // on carriers

    // Handed on with the context.
    void *stack_pointer, *thread_pointer;
    struct thread_registers registers;
    signal_set own_mask;
    bool asks_for_home;
    bool may_have_changed; // its thread, by a call that libc_calls.h watches
    bool stays_home;       // for good

    // The thread's own.
    void *resting_pointer;
    struct fp_state present; // as the last context left it
    char *spare_stack;
    _Atomic pid_t thread_id;
};

// The thread's first call.
void loan_begin(struct loan *own);
// Before it rests. False without memory.
bool loan_prepare(struct loan *own);
// Its last.
void loan_forget(struct loan *own);

// Calls `duty` on the spare stack. Returns when the context is resumed: by `duty` returning, or by a carrier.
void loan_rest(struct loan *own, void (*duty)(void *), void *argument);

static inline bool loan_change(struct loan *loan, enum loan_state from, enum loan_state to) {
    uint32_t expected = from;
    return loan->state == from && atomic_compare_exchange_strong(&loan->state, &expected, to);
}

static inline bool loan_is_away(const struct loan *own) {
    return atomic_load_explicit(&own->carrier, memory_order_relaxed);
}

// Whether a fault or a broken pipe would have the same effect on either thread.
bool loans_have_like_masks(const struct loan *first, const struct loan *second);

// For a resting thread. Runs a context that it has taken until that pauses. It is then still taken, and the thread has
// its thread pointer until the rest ends.
// Inline, so that the processor predicts one guest's returns from the calls of the one before.
__attribute__((always_inline)) static inline void loan_run(struct loan *own, struct loan *taken) {
    HINT(taken->runs, PEEK(taken->runs) + 1);
    atomic_store_explicit(&taken->carrier, own, memory_order_relaxed);
    set_thread_pointer(taken->thread_pointer);
    switch_stack(&own->resting_pointer, taken->stack_pointer);
    atomic_store_explicit(&taken->carrier, NULL, memory_order_relaxed);
}

// For a context that is away.
void loan_pause(struct loan *own);

// Has a lent context resume on its own thread. Does nothing in any other state.
static inline void loan_call_home(struct loan *loan) {
    if (unlikely(loan_change(loan, LENT, CALLED_HOME))) ring(&loan->bell);
}

// Moves the calling context to its own thread, if it is away. Safe in a signal handler, where it does nothing.
// A displaced context stays, and only gets its own signal mask.
void come_home(void);
void stay_home(void);

// For a resting thread, after running a context that was displaced.
void hold_signals(void);

// For a resting thread: the signals that it would have taken by now, and a way to take them where it is.
signal_set loan_waiting_signals(const struct loan *own);
void loan_admit_signals(const struct loan *own);

// Whether the calling thread has the other's CPUs and priority, and nothing of its own that a carrier would lack.
bool is_like_thread(pid_t other);
