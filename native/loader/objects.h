// The loader's own list of objects, read without dl_iterate_phdr. glibc leaves that function's lock held in a forked
// child, and a heap profiler's malloc can deadlock under it.
#pragma once

#include "loader/image.h"

// Runs `action` under the lock of dlopen, which holds the list still. That lock is recursive, and a child gets it free.
void with_objects_held(void (*action)(void *), void *argument);

// The object whose memory holds this address, or null. Takes the lock of dlopen before glibc 2.35.
struct link_map *object_at(const void *address);
// Whether object_at takes no lock.
bool objects_are_found_freely(void);

// These need the list held.
struct link_map *own_object(void);
bool image_of(struct link_map *object, struct image *image);
bool came_before_us(const struct image *image);

// Whether this library came with the program, rather than by dlopen.
bool we_were_preloaded(void);

// Calls `visit` for each object in load order, holding the list, until one returns true. Says whether one did.
bool loader_each_image(bool (*visit)(const struct image *image, void *argument), void *argument);

// Whether an address lies in this library.
bool is_in_unspin(const void *address);
