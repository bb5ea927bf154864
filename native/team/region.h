// Parallel regions, as the calling thread sees them.
#pragma once

#include "team/team.h"

struct region {
    void (*body)(void *);
    void *data;
    unsigned requested_size; // 0 for the default
    unsigned flags;          // the proc_bind clause is in the low three bits
    const struct loop *loop; // of a combined construct
    unsigned section_count;  // of combined sections
    const struct host *host;
    const struct client *client; // the object that holds `body`, if any
};

void region_run(const struct region *region);

// The older two-call form, between which the program runs member 0 itself.
void region_begin(const struct region *region);
void region_end(struct member *root);

void regions_after_fork(void);

// The calling thread's innermost member in a team of this host, or null.
struct member *member_of_host(const struct host *host);

// The size that libgomp would choose, leaving OMP_THREAD_LIMIT aside.
unsigned region_wanted_size(const struct region *region, const struct member *enclosing,
                            const struct settings *settings);
