// The copies of described libraries in this process, and whether the entries and waits of each have been redirected.
#pragma once

#include "loader/image.h"
#include "spin/gate.h"
#include "spin/stubs.h"

enum copy_state { COPY_GONE, COPY_UNTOUCHED, COPY_REDIRECTED }; // of its waits

enum { MOST_ROLES = 16 };

// Records are reused and never freed, so they can be read without a lock.
struct copy {
    _Atomic enum copy_state state;
    struct image image;
    const struct description *description;
    struct stubs loop_stubs, entry_stubs;
    size_t wait_count;
    bool has_detours, has_own_pool;
    bool has_every_detour, has_other_pauses; // as in struct waits
    uintptr_t idle_function;                 // which has all its timed waits, where it has others too; or 0
    turn_taker *_Atomic take_turn;           // if set, in place of on_spin_turn
    unsigned detoured_roles;
    entry_function *pool_functions[MOST_ROLES];
    char refusal[REFUSAL_SIZE], detour_refusal[REFUSAL_SIZE];
};

enum { MOST_COPIES = 32 };
extern struct copy copies[MOST_COPIES]; // a turn carries the index

// A function with this role, where the copy has a pool of its own. Otherwise null.
static inline entry_function *pool_function(const struct copy *copy, unsigned role) {
    return copy->pool_functions[__builtin_ctz(role)];
}

// Call from on_object_found.
void note_if_described(const struct image *image);

// The copy whose memory holds this address, or null.
struct copy *copy_at(const void *address);

// Call from on_load_notice. The copy that is starting, none of whose code has run yet, or null.
struct copy *starting_copy(const void *starting);

// The variable that keeps every copy as it is. Whoever links this folder defines it.
extern const char keeping_switch[];

// Whether the user wants every copy left as it is. If so, the record says that.
bool is_kept_by_user(struct copy *copy);

// Redirects its entries, then its waits. Either may be refused alone, which the record then says. Returns whether this
// call gave it its detours.
bool redirect_copy(struct copy *copy, bool has_started);

// Whether its entries could be redirected. False, with a refusal, unless there are none to redirect.
bool can_detour(struct waits *waits);
