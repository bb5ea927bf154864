// What is known of each loaded object, found by any address in it without a lock.
#pragma once

#include "loader/image.h"

struct provider;

// Readers may hold a record at any time, so none is freed. One is used again for a later object at the same start.
struct client {
    uintptr_t start;
    _Atomic uintptr_t end;
    _Atomic bool loaded;            // until another object is found in its place
    bool uses_openmp;               // false for a record that only marks the object as seen
    struct provider *provider;      // null if its imports found no runtime
    struct provider *llvm_provider; // where its imports go that libgomp lacks; null if that is not certain
    uint64_t notes;                 // what on_client_found returned
    struct stray *strays;           // on_client_found's too; freed with the object
    uint64_t serial;                // tells it from the others that had this record
    char *path;

    // The surveys' own.
    const struct link_map *object;
    bool has_started;
    uintptr_t linked_end;
};

static inline bool client_holds(const struct client *client, const void *address) {
    return client->loaded && (uintptr_t)address - client->start < client->end - client->start;
}

struct client *record_at(const void *address);

// For surveys. Takes the fields from `uses_openmp` to `strays`, and `object`, from `facts`.
void record_object(const struct image *image, const struct client *facts);
