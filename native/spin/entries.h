// The ways into OpenBLAS's threaded code. A detour sends each call of such a function to on_entry.
#pragma once

#include "spin/loops.h"

enum role {
    NO_ROLE = 0,
    RUNS_JOBS = 1,    // exec_blas
    USES_POOL = 2,    // and holds a lock, or has jobs under way, outside exec_blas
    STARTS_POOL = 4,  // at load, and again after each fork
    STOPS_POOL = 8,   // at exit, and before each fork
    AWAITS_JOBS = 16, // exec_blas_async_wait
};

struct entry_point {
    struct function function;
    enum role role;
    uint8_t skipped; // the bytes before the jump, whose effect the detour undoes
    uint8_t moved;   // the bytes, from the first, that run elsewhere. 0 where no jump fits.
};

// Finds where the jump goes. `listing` is the function's, or null if it has none.
void plan_entry(struct entry_point *entry, const struct elf_file *file, const struct listing *listing);

// Each of these functions takes at most six integers or pointers.
typedef long entry_function(long, long, long, long, long, long);

struct detour {
    entry_function *original;
    uint32_t copy, role;
    uintptr_t gate;
};

// Each library that redirects defines both: the roles that get a detour, and what is called in place of each.
extern const unsigned detoured_roles;
long on_entry(long a, long b, long c, long d, long e, long f, const struct detour *detour);

static inline bool has_detour(const struct entry_point *entry) { return entry->moved && entry->role & detoured_roles; }
