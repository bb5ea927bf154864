// Knows the OpenMP runtimes in the process (providers), the objects that call them (clients), and who is bound to whom.
//
// Every object's start-up code calls `__gmon_start__`, if anyone defines it, after relocation and before its own
// constructors. We define it, and so survey each library at the one moment when the loader's lock is already held and
// the search order is the one that bound it. Lookups then need no lock, which keeps them safe across fork. An object
// without that code is surveyed with the next one, or when it first calls us.
#pragma once

#include "loader/clients.h"
#include "loader/objects.h"

// Providers are kept loaded, and these records never change or go away once published.
struct provider {
    struct image image;
    bool is_gnu;    // false for LLVM's and Intel's runtimes, under whatever file name
    void *data;     // for on_provider_found to fill in
    bool is_served; // likewise: a front runs its regions
    struct provider *_Atomic next;
    bool was_running; // when dlopen brought us
    bool pinned;
};

// The first provider that was loaded, or null. The rest follow through `next`.
struct provider *loader_providers(void);

// The client whose memory holds this address, or null. A provider counts as its own client.
static inline const struct client *loader_client_at(const void *address) {
    const struct client *record = record_at(address);
    return record && record->uses_openmp ? record : NULL;
}

// The same, after a survey if the address lies in an object that was loaded without a notice.
const struct client *loader_learn_client_at(const void *address);

// Surveys the objects that were loaded without a notice. Takes the lock of dlopen: not for hot paths.
void loader_refresh(void);

// For a call to us in a process that has no runtime. The caller's imports had no version, so it would not have loaded
// without us, and the program would then have loaded this runtime for it, or done without the caller.
void loader_supply_runtime(const char *file_name);

// False where another object took `__gmon_start__` from us, as a program built with -pg does.
bool loader_hears_of_loads(void);

// What `__gmon_start__` does, for the observer to pass a notice on when both of our libraries are preloaded.
EXPORT void unspin_load_notice(const void *starting);

// Whether a name belongs to an OpenMP runtime's interface.
bool is_openmp_symbol(const char *name);

// Each library that uses the loader defines these. They may run before its constructors. For one batch of objects they
// run in this order, all but the last under the lock of dlopen. None may load a library.
// An object may be reported more than once.
bool on_first_survey(void); // false if on_object_found is not wanted
void on_provider_found(struct provider *provider);
uint64_t on_client_found(const struct image *image, struct client *client); // whose providers are filled in
void on_object_found(const struct image *image);
void on_load_notice(const void *starting); // once for each object, just before its constructors, with an address in it
