// A lock with libgomp's own layout and protocol, so that either runtime can release what the other took.
#pragma once

#include "wait/waiting.h"

#define MUTEX_FREE 0u
#define MUTEX_HELD 1u
#define MUTEX_CONTENDED UINT32_MAX

typedef _Atomic uint32_t mutex;

static inline bool mutex_try(mutex *lock) {
    uint32_t expected = MUTEX_FREE;
    return atomic_compare_exchange_strong_explicit(lock, &expected, MUTEX_HELD, memory_order_acquire,
                                                   memory_order_relaxed);
}

// `policy` is null outside our regions.
void mutex_wait(mutex *lock, const struct wait_policy *policy);

static inline void mutex_lock(mutex *lock, const struct wait_policy *policy) {
    if (!mutex_try(lock)) mutex_wait(lock, policy);
}

static inline void mutex_unlock(mutex *lock) {
    if (atomic_exchange_explicit(lock, MUTEX_FREE, memory_order_release) == MUTEX_CONTENDED) futex_wake(lock, 1);
}
