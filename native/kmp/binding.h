// Binding as LLVM's runtime does it, from its own list of places. It pins each caller itself, and for good.
#pragma once

#include "kmp/runtime.h"

// Fills in the plan's binding. `clause` is the region's proc_bind clause, or BIND_OFF.
void kmp_plan_binding(struct plan *plan, enum binding clause);

// For an open region. Under KMP_AFFINITY the runtime gives out places in the order in which it meets threads, so new
// workers have to meet it in the order of their numbers.
void kmp_register_workers(struct team *team);

struct placement kmp_place_member(const struct front *front, struct placement caller, enum binding binding,
                                  unsigned team_size, unsigned id);
void kmp_bind_to_place(const struct front *front, int place);
