#include "wait/mutex.h"

void mutex_wait(mutex *lock, const struct wait_policy *policy) {
    static const struct wait_policy outside_regions = {.spin_ns = SPIN_ADAPTIVELY};
    struct wait wait = {.policy = policy ? policy : &outside_regions, .kind = WAIT_FOR_TEAMMATE};
    // Once others sleep on it the lock is held for long, and spinning would only jump their queue.
    for (uint32_t state; (state = atomic_load_explicit(lock, memory_order_relaxed)) != MUTEX_CONTENDED;) {
        if (state == MUTEX_FREE && mutex_try(lock)) return;
        if (!wait_spin(&wait)) break;
    }
    while (atomic_exchange_explicit(lock, MUTEX_CONTENDED, memory_order_acquire) != MUTEX_FREE)
        futex_wait(lock, MUTEX_CONTENDED, 0);
}
