// The objects in this process, and their entries in its slot.
#pragma once

#include "observer/layout.h"

struct library {
    uintptr_t base, start, end, code_start, code_size;
    uint64_t loaded_ns, loaded_cpus;
    enum runtime_kind runtime_kind;
    bool is_of_interest, is_announced, is_cpp_runtime, is_the_systems, has_timed_waits;
    _Atomic bool has_unseen_regions;
    _Atomic uint32_t published; // its index in the slot, or 0
    struct library *next;
    char path[];
};

// The object that was last loaded at this address, or null. Takes no lock.
struct library *library_at(const void *address);

// The library's index in the slot, adding it if need be. 0 for none.
uint64_t publish_library(struct shared_slot *slot, struct library *library);

void publish_libraries_of_interest(struct shared_slot *slot);
void forget_published_libraries(void);
