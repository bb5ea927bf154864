// Decides for each call whether it concerns one of our teams, or else which of the process's runtimes it is meant for.
//
// Code sees only the teams of the libgomp copy that it is bound to, as it would without us.
#pragma once

#include "base/stats.h"
#include "gomp/host.h"
#include "gomp/symbols.h"
#include "team/team.h"

// The lock behind unnamed critical sections, or behind atomic constructs.
struct global_lock {
    _Alignas(CACHE_LINE) mutex ours;
    // The holder's own.
    struct global_lock *outer;
    void (*release_theirs)(void);
};

// An OpenMP runtime of the program's.
struct target {
    struct host host;
    const struct provider *provider;
    const struct front *front; // whose teams are this runtime's: the host's, unless another front serves it
    bool is_redirected;        // its look-ups lead to us, which stays so if it is given up
    struct global_lock critical, atomic;
    void *functions[]; // for each of our symbols: its own, that other front's, or null
};

// How much care a call needs.
enum process_state { ONE_RUNTIME, SEVERAL_RUNTIMES, MIXED_WITH_PASSED_REGIONS };
extern _Atomic enum process_state process_state;
extern _Atomic bool every_host_is_understood;

void dispatch_add_target(struct provider *provider);
// Sends the calls that reach us for a runtime on to the front that serves it. `find` gives null for what that leaves.
void dispatch_delegate(const struct provider *provider, const struct front *front,
                       void *(*find)(const struct provider *, const char *name));
void dispatch_raise_state(enum process_state state);

// Null only in a process that has no runtime.
struct target *target_of_caller(const struct symbol *symbol, const void *return_address);
// Never null: where the process has no runtime, this loads one.
struct target *certain_target(struct target *target, const struct symbol *symbol);
// Says which runtime the call that is under way is meant for.
void dispatch_expect(struct target *target, const struct symbol *symbol, const void *return_address);
void *function_of(const struct target *target, const struct symbol *symbol);

struct member *member_of_other_caller(const struct symbol *symbol, const void *return_address);

static inline struct member *member_of_caller(const struct symbol *symbol, const void *return_address) {
    struct member *member = current_member;
    enum process_state state = atomic_load_explicit(&process_state, memory_order_relaxed);
    if (likely(state == ONE_RUNTIME) || !member) return member;
    // With a team further out, the call may be a jump to that one's copy.
    bool is_from_region = (uintptr_t)return_address - member->client_start < member->client_length;
    if (state == SEVERAL_RUNTIMES && is_from_region && !member->outer) return member;
    return member_of_other_caller(symbol, return_address);
}

// For use inside an ENTRY.
#define MEMBER(name) member_of_caller(&symbol_##name, __builtin_return_address(0))
#define TARGET(name) target_of_caller(&symbol_##name, __builtin_return_address(0))
#define FUNCTION_OF(target, name) ((__typeof__(&entry_##name))function_of(target, &symbol_##name))
#define THEIRS(name) FUNCTION_OF(TARGET(name), name)
