#include "gomp/locks.h"
#include "gomp/adoption.h"
#include "gomp/dispatch.h"

#include <string.h>

// libgomp's omp_nest_lock_t. The owner is a task.
struct nest_lock {
    mutex lock;
    int depth;
    void *_Atomic owner;
};

// The global locks that this thread holds, innermost first.
static THREAD_LOCAL struct global_lock *held;

static void lock(mutex *word) { mutex_lock(word, current_member ? &current_member->wait_policy : NULL); }

static void enter_global(struct target *target, struct global_lock *global, const struct symbol *start,
                         const struct symbol *end) {
    lock(&global->ours);
    // Some code in the process may take the runtime's own lock without us.
    bool needs_theirs = process_state == MIXED_WITH_PASSED_REGIONS || !target->provider->is_gnu || adoption_has_begun();
    if (needs_theirs) ((void (*)(void))function_of(target, start))();
    global->release_theirs = needs_theirs ? (void (*)(void))function_of(target, end) : NULL;
    global->outer = held;
    held = global;
}

static void leave_global(struct global_lock *global) {
    held = global->outer;
    if (global->release_theirs) global->release_theirs();
    mutex_unlock(&global->ours);
}

// A thread holds none of ours at the end if it entered before unspin.enable().
#define GLOBAL_LOCK(field)                                                                                             \
    ENTRY(GOMP_##field##_end, "GOMP_1.0", void, void) { held ? leave_global(held) : THEIRS(GOMP_##field##_end)(); }    \
    ENTRY(GOMP_##field##_start, "GOMP_1.0", void, void) {                                                              \
        struct target *target = certain_target(TARGET(GOMP_##field##_start), &symbol_GOMP_##field##_start);            \
        enter_global(target, &target->field, &symbol_GOMP_##field##_start, &symbol_GOMP_##field##_end);                \
    }

GLOBAL_LOCK(critical)
GLOBAL_LOCK(atomic)

static void free_unless_held(struct global_lock *global) {
    struct global_lock *own = held;
    while (own && own != global) own = own->outer;
    if (own || !global->ours) return;
    global->ours = MUTEX_FREE;
}

void locks_after_fork(void) {
    for (const struct provider *provider = loader_providers(); provider; provider = provider->next) {
        struct target *target = provider->data;
        free_unless_held(&target->critical);
        free_unless_held(&target->atomic);
    }
}

// Since the protocol is libgomp's, only other runtimes' locks have to be forwarded.
#define SIMPLE_LOCK(name, version, result, action)                                                                     \
    EXACT_ENTRY(name, version, result, mutex *word) {                                                                  \
        const struct target *target = likely(every_host_is_understood) ? NULL : TARGET(name);                          \
        return !target || target->host.understood ? action(word) : FUNCTION_OF(target, name)(word);                    \
    }

static int try_lock(mutex *word) { return mutex_try(word); }

// A named critical section's word is its lock.
#define EACH_SIMPLE_LOCK(X)                                                                                            \
    X(GOMP_critical_name_start, "GOMP_1.0", void, lock)                                                                \
    X(GOMP_critical_name_end, "GOMP_1.0", void, mutex_unlock)                                                          \
    X(omp_set_lock, "OMP_3.0", void, lock)                                                                             \
    X(omp_set_lock_, "OMP_3.0", void, lock)                                                                            \
    X(omp_unset_lock, "OMP_3.0", void, mutex_unlock)                                                                   \
    X(omp_unset_lock_, "OMP_3.0", void, mutex_unlock)                                                                  \
    X(omp_test_lock, "OMP_3.0", int, try_lock)                                                                         \
    X(omp_test_lock_, "OMP_3.0", int, try_lock)

EACH_SIMPLE_LOCK(SIMPLE_LOCK)

void *libgomps_simple_lock_function(const char *name) {
#define RETURN_IF_NAMED(entry, version, result, action)                                                                \
    if (strcmp(name, #entry) == 0) return (void *)action;
    EACH_SIMPLE_LOCK(RETURN_IF_NAMED)
    return NULL;
}

static int take_nested(struct nest_lock *nest, const struct member *member, bool waits) {
    if (atomic_load_explicit(&nest->owner, memory_order_relaxed) != member->tasks.running) {
        if (waits)
            lock(&nest->lock);
        else if (!mutex_try(&nest->lock))
            return 0;
        atomic_store_explicit(&nest->owner, member->tasks.running, memory_order_relaxed);
    }
    return ++nest->depth;
}

static void release_nested(struct nest_lock *nest) {
    if (--nest->depth) return;
    atomic_store_explicit(&nest->owner, NULL, memory_order_relaxed);
    mutex_unlock(&nest->lock);
}

// Outside our teams the owner is one of the runtime's own tasks. Fortran's variable holds a pointer to the lock.
#define NEST_LOCK(name, result, type, action)                                                                          \
    EXACT_ENTRY(name, "OMP_3.0", result, type *argument) {                                                             \
        const struct member *member = MEMBER(name);                                                                    \
        return member ? (result)action : THEIRS(name)(argument);                                                       \
    }

NEST_LOCK(omp_set_nest_lock, void, struct nest_lock, take_nested(argument, member, true))
NEST_LOCK(omp_set_nest_lock_, void, struct nest_lock *, take_nested(*argument, member, true))
NEST_LOCK(omp_test_nest_lock, int, struct nest_lock, take_nested(argument, member, false))
NEST_LOCK(omp_test_nest_lock_, int, struct nest_lock *, take_nested(*argument, member, false))
NEST_LOCK(omp_unset_nest_lock, void, struct nest_lock, release_nested(argument))
NEST_LOCK(omp_unset_nest_lock_, void, struct nest_lock *, release_nested(*argument))
