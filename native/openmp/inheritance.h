// A runtime keeps the default allocator and device for each thread. Members start with their caller's, and what they
// set ends with the region. Only a process that can set one pays for that.
#pragma once

#include "loader/image.h"

// A runtime's functions. Null in an old one.
struct defaults {
    uintptr_t (*get_allocator)(void);
    void (*set_allocator)(uintptr_t);
    int (*get_device)(void);
    void (*set_device)(int);
};

void defaults_find(struct defaults *functions, const struct image *runtime);

// Call for every OpenMP import of every object.
void defaults_note_import(const char *name);

enum { ALLOCATOR_MAY_CHANGE = 1, DEVICE_MAY_CHANGE = 2 };
extern _Atomic unsigned changing_defaults;

static inline bool defaults_are_handed_on(void) {
    return unlikely(atomic_load_explicit(&changing_defaults, memory_order_relaxed));
}

struct inheritance {
    void (*body)(void *);
    void *data;
    const struct defaults *functions;
    bool has_allocator, has_device;
    uintptr_t allocator;
    int device;
};

// Replaces a region's body and data with ones that first give each member the caller's defaults.
void inheritance_begin(struct inheritance *inheritance, const struct defaults *functions, void (**body)(void *),
                       void **data);
void inheritance_end(const struct inheritance *inheritance);
