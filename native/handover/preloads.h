// unspin's entries in LD_PRELOAD, which exist only from an exec until the new program starts.
// Nothing here allocates or locks.
#pragma once

#include "base/system.h"

#define PRELOAD "LD_PRELOAD"
// Fills the place of an LD_PRELOAD that was ours alone. Go and others find the auxiliary vector after the array's end.
#define PLACEHOLDER "UNSPIN_TAKEN_BACK"

// The libraries that an environment asks for, as lists with colons. Either may be empty.
struct preloads {
    const char *first, *last;
    bool are_passed_on; // by a launcher, to programs that may have another libc
};

struct preloads preloads_of(char *const *entries);

static inline bool has_preloads(struct preloads preloads) { return *preloads.first || *preloads.last; }

// Whether the next program, with this process's real user and root folder, could load them all.
bool can_load(struct preloads preloads, bool as_any_user);

// The bytes that `write_preload` may need.
size_t preload_size(const char *value, struct preloads preloads);

// Writes LD_PRELOAD's entry: `value`, which may be null, without any of `removed` and with all of `added`.
// False where the variable is to be unset.
bool write_preload(char *entry, const char *value, struct preloads removed, struct preloads added);

// For a courier, in place of taking them back.
void pass_on_preloads(void);

// Gives this process the LD_PRELOAD that its parent meant it to have. In place, since shells read main's own array.
void take_back_preloads(void);
