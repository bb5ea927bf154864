// Knows the OpenMP runtimes in the process (providers), the objects that call them (clients), and who is bound to whom.
//
// Every object's start-up code calls `__gmon_start__`, if anyone defines it, after relocation and before its own
// constructors. We define it, and so survey each library at the one moment when the loader's lock is already held and
// the search order is the one that bound it. Lookups then need no lock, which keeps them safe across fork.
#pragma once

#include "loader/image.h"

// Providers are kept loaded, and these records never change or go away once published.
struct provider {
    struct image image;
    bool is_gnu;    // false for LLVM's and Intel's runtimes, under whatever file name
    void *data;     // for on_provider_found to fill in
    bool is_served; // likewise: a front runs its regions
    struct provider *_Atomic next;
    bool pinned;
    bool leads_global_scope; // among LLVM's and Intel's runtimes; for the callbacks below
};

struct client {
    uintptr_t start, end;
    struct provider *provider; // null if its imports found no runtime
    uint64_t notes;            // what on_client_found returned
    char *path;
    _Atomic bool loaded;
    struct client *next;
};

// The first provider that was loaded, or null. The rest follow through `next`.
struct provider *loader_providers(void);

// The client whose memory holds this address, or null. A provider counts as its own client.
const struct client *loader_client_at(const void *address);

// Surveys the objects that were loaded without a notice. Takes the loader's locks: not for hot paths.
void loader_refresh(void);

// False where another object took `__gmon_start__` from us, as a program built with -pg does.
bool loader_hears_of_loads(void);

// False while the objects that the program started with are surveyed. For the callbacks below.
bool loader_is_past_start_up(void);

// What `__gmon_start__` does, for the observer to pass a notice on when both of our libraries are preloaded.
EXPORT void unspin_load_notice(const void *starting);

// Whether a name belongs to an OpenMP runtime's interface.
bool is_openmp_symbol(const char *name);

// Each library that uses the loader defines these. They may run before its constructors. For one batch of objects they
// run in this order, all but the first and last under the survey's lock, where dlsym and dlopen are forbidden.
// An object may be reported more than once.
bool on_first_survey(void); // false if on_object_found is not wanted
void on_provider_found(struct provider *provider);
uint64_t on_client_found(const struct image *image, const struct provider *provider);
void on_object_found(const struct image *image);
void on_load_notice(const void *starting); // once for each object, just before its constructors, with an address in it
