// The copies of OpenBLAS in this process, and whether the waits of each have been redirected.
#pragma once

#include "loader/image.h"
#include "spin/stubs.h"

enum copy_state { COPY_GONE, COPY_UNTOUCHED, COPY_REDIRECTED };

// Records are reused and never freed, so they can be read without a lock.
struct copy {
    _Atomic enum copy_state state;
    struct image image;
    struct stubs stubs;
    size_t wait_count;
    char refusal[REFUSAL_SIZE];
};

enum { MOST_COPIES = 32 };
extern struct copy copies[MOST_COPIES]; // a turn carries the index

// Call from on_object_found.
void note_if_openblas(const struct image *image);

// The copy whose memory holds this address, or null.
struct copy *copy_at(const void *address);

// Call from on_load_notice. The copy that is starting, none of whose code has run yet, or null.
struct copy *starting_copy(const void *starting);

// Whether the user wants every copy left as it is. If so, the record says that.
bool is_kept_by_user(struct copy *copy);

// False, with a refusal in the record, where the copy stays as it was.
bool redirect_waits(struct copy *copy, bool has_started);
