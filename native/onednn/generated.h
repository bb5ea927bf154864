// Recognises oneDNN's barrier in the code that it has generated for x86-64.
#pragma once

#include "base/system.h"

struct generated_barrier {
    uint8_t *start;
    size_t size;
    unsigned meeting, count; // the registers that hold its arguments
};

// The first from `start` on that has exactly the known instructions, in any registers.
bool find_barrier(uint8_t *start, const uint8_t *end, struct generated_barrier *found);
