// All that is known of one library whose threads wait in loops of their own. native/libraries has one for each.
#pragma once

#include "spin/loops.h"

// A build on OpenMP has no pool of its own, and fewer waits.
enum need { NEVER_WAITS, MAY_WAIT, WAITS, WAITS_IN_OWN_POOL };

// The waits are in such a function, or in unnamed ones that it calls or hands to the threads.
struct routine {
    const char *pattern; // for fnmatch
    enum need need;
    unsigned role;   // one bit, which means something to on_entry; or 0
    unsigned forms;  // of wait that it may hold, beside the plain and the timed
    bool dispatches; // through a table, to the functions beside it
};

struct description {
    const char *name; // in unspin/catalog

    // How a copy is recognised: by any of the first three, if it has the import.
    const char *const *file_names; // how they start, up to a null
    const char *program;           // one that has the library linked in
    const char *key_routine;       // which a copy exports, or has in its symbol table
    const char *import;

    // Where its waits are: in these routines and, if it names forms for them, in every function that has a pause.
    const struct routine *routines;  // up to one without a pattern
    bool (*may_match)(const char *); // if given, spares most names the patterns
    const char *pool_routine;        // only a build with a pool of its own has this, and then a timed wait
    unsigned forms_at_pauses;

    // Its entries get their detours only if all these roles are found, and a jump fits the key routine's.
    unsigned needed_roles, key_role;
};

// Up to a null. Whoever links this folder defines it.
extern const struct description *const descriptions[];

// Null for a library that none describes, or that is closed.
struct image;
const struct description *describe_image(const struct image *image);
const struct description *describe_file(const struct elf_file *file, const char *path);
