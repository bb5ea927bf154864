// Counts the calls of each parallel region, and times a random sample of them member by member.
#pragma once

#include "observer/runtimes.h"

// One call of a region. It lives on the caller's stack.
struct region {
    void *first_word; // of the body's data: GOMP_parallel_reductions looks there
    void *body, *data;
    const void *caller; // identifies the calling thread
    struct runtime *runtime;
    uint64_t weight; // how many calls this one stands for; 0 if it is not timed
    counter worker_ns;
    // The caller alone uses the rest.
    void *target;    // the entry point to call
    bool is_wrapped; // members have to go through enter_member and leave_member
    struct shared_slot *slot;
    struct shared_site *site;
    bool is_nested, is_interposed, is_dynamic, is_stale;
    unsigned requested, team;
    uint64_t start_ns, start_cpu_ns, own_work_ns;
};

// `requested` is 0 for the default team. A call under a GNU version name may belong to a later preload.
void begin_region(struct region *region, enum entry entry, bool may_be_interposed, void *body, unsigned requested,
                  const void *return_address);
void end_region(struct region *region);

uint64_t enter_member(struct region *region);
void leave_member(struct region *region, uint64_t entered);

uint64_t thread_cpu_ns(void);

// For a fork's child.
void forget_sites(void);
