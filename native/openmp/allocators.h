// A runtime keeps the default allocator for each thread. Members start with their caller's, and what they set ends with
// the region. Only a process that can set one pays for that.
#pragma once

#include "loader/image.h"

// A runtime's functions. Null in an old one.
struct default_allocator {
    uintptr_t (*get)(void);
    void (*set)(uintptr_t);
};

void default_allocator_find(struct default_allocator *functions, const struct image *runtime);

// Call for every OpenMP import of every object.
void default_allocator_note_import(const char *name);

extern _Atomic bool default_allocator_may_change;

static inline bool allocator_is_handed_on(const struct default_allocator *functions) {
    return unlikely(atomic_load_explicit(&default_allocator_may_change, memory_order_relaxed)) && functions->get &&
           functions->set;
}

struct inheritance {
    void (*body)(void *);
    void *data;
    const struct default_allocator *functions;
    uintptr_t allocator;
};

// Replaces a region's body and data with ones that first give each member the caller's allocator.
void inheritance_begin(struct inheritance *inheritance, const struct default_allocator *functions,
                       void (**body)(void *), void **data);
void inheritance_end(const struct inheritance *inheritance);
