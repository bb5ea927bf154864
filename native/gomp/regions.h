// libgomp's rules for a region: its size, its members' settings and places, and which workers count as new threads.
#pragma once

#include "gomp/host.h"
#include "team/region.h"

struct gomp_region {
    void (*body)(void *);
    void *data;
    unsigned requested_size; // 0 for the default
    unsigned flags;          // the proc_bind clause is in the low three bits
    const struct loop *loop; // of a combined construct
    unsigned section_count;  // of combined sections
    const struct host *host;
    const struct client *client; // the object that holds `body`, if any
};

void gomp_region_run(const struct gomp_region *region);

// The older two-call form, between which the program runs member 0 itself.
void gomp_region_begin(const struct gomp_region *region);
void gomp_region_end(struct member *root);

// The size that libgomp would choose, leaving OMP_THREAD_LIMIT aside.
unsigned gomp_region_size(const struct gomp_region *region, const struct member *enclosing,
                          const struct settings *settings);
