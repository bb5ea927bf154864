// The ways into a library's threaded code. A detour sends each call of such a function to on_entry.
#pragma once

#include "spin/loops.h"

struct entry_point {
    struct function function;
    unsigned role;   // from its description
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
