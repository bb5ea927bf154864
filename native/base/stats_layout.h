// The memory that holds the counters of stats.h. `make tables` writes the Python that reads it.
//
// Another version of unspin may be the reader, so a change to this struct or to the counters' order needs a new FORMAT.
#pragma once

#include "base/stats.h"

#define FORMAT "unspin2"
#define CAUSE_LENGTH 240
#define COPY_LENGTH 944
#define LANE_BITS 5
#define LANES (1 << LANE_BITS)

typedef _Atomic uint64_t row[32];
_Static_assert(COUNTER_COUNT <= sizeof(row) / sizeof(uint64_t), "each counter needs a column");

// A count is the sum of its column. Threads are spread over the rows, so that they seldom share a cache line.
struct counters {
    _Alignas(CACHE_LINE) char format[8];
    _Atomic uint64_t pid; // of the process that counts here; a child that shares or copies our memory is not that one
    char token[16];       // random, and repeated in UNSPIN_STATS, so that a stale path cannot lead us into another file
    _Atomic uint64_t cause_count, copy_count;
    char causes[16][CAUSE_LENGTH];
    char copies[13][COPY_LENGTH];              // how many waits were cured, a tab, why none was, a tab, the path
    _Alignas(2 * CACHE_LINE) row owned[LANES]; // each written by one thread, which so needs no locked instruction
    row shared[LANES];
};
_Static_assert(sizeof(struct counters) == 32768, "another size needs another FORMAT");
