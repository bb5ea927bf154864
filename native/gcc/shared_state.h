// Constructs of gcc's whose members share more than a counter: doacross loops, task reductions, and the memory that its
// code wants for scan and conditional lastprivate.
#pragma once

#include "gcc/reductions.h"

// What a construct asks for. Each part may be absent.
struct needs {
    struct reductions *reductions;
    void **memory;          // holds a size, and receives that many zeroed bytes
    unsigned depth;         // of a doacross nest, whose collapsed loops count as one
    const uint64_t *counts; // of iterations at each depth
};

// As work_begin.
void shared_state_begin(struct member *member, struct loop loop, struct needs needs);

void shared_state_post(struct member *member, const uint64_t *indices);

// The function that this thread calls next, with an iteration's indices, to wait for it.
void *shared_state_wait_function(struct member *member);
