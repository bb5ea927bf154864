// Finds every wait in a library, and its entries, where its description says to look.
#pragma once

#include "spin/description.h"
#include "spin/entries.h"

enum { MOST_LOOPS = 4096, REFUSAL_SIZE = 160 };

struct jump {
    uint64_t address;
    uintptr_t stub;
};

struct jumps {
    size_t count;
    struct jump *list; // in order of address
};

struct waits {
    struct elf_file file;
    const struct description *description;
    size_t count;
    struct spin_loop *loops; // in order of address
    size_t entry_count;
    struct entry_point *entries;          // likewise; these are found even where no wait is proved
    struct jumps loop_jumps, entry_jumps; // whose stubs are filled in as they are made
    bool has_own_pool;                    // unlike an OpenMP build
    bool has_other_pauses;                // than those in proved loops, as far as they were looked for
    char refusal[REFUSAL_SIZE];
};

// False, with a refusal, unless a wait is proved in each routine that is known to have one. Release it either way.
// Without a description it takes the one that fits the file. Where none does, there is no refusal either.
bool find_waits(struct waits *waits, const char *path, const struct description *description);
void release_waits(struct waits *waits);

// Words a refusal, unless there is one already. Returns false.
bool refuse(struct waits *waits, const char *format, ...) __attribute__((format(printf, 2, 3)));
