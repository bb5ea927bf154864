// The loader binds any import without a version to our exports, also one that means no runtime: a library's own serial
// stubs, or a weak probe for a function that nobody has. Those are given back.
#pragma once

#include "loader/loader.h"

// A list ends with a null name.
struct stray {
    const char *name;
    void *definition;
};

// For an object that has just been found. Returns them too, since a call may be under way, or the object be Intel's.
struct stray *find_strays(const struct image *image, const struct provider *provider);

// What the client's import of this name stands for, if that is not a runtime's function.
static inline void *stray_definition(const struct client *client, const char *name) {
    for (const struct stray *stray = client ? client->strays : NULL; unlikely(stray) && stray->name; stray++)
        if (__builtin_strcmp(stray->name, name) == 0) return stray->definition;
    return NULL;
}
