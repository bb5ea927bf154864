// OMP_PROC_BIND and OMP_PLACES: libgomp's list of places, and its rules for who goes where.
//
// libgomp binds the calling thread for good, so its children and later threads inherit one CPU. We bind it only while
// it runs a region.
#pragma once

#include "gomp/host.h"

struct placement place_member(const struct front *front, struct placement caller, enum binding binding,
                              unsigned team_size, unsigned id);

void bind_to_place(const struct front *front, int place);

// Binds a thread that is outside any region to the first place, unless the program narrowed its mask itself.
// If it returns true, call unbind_caller after the region.
bool bind_caller(const struct host *host);
void unbind_caller(const struct host *host);

// Frees the calling thread if the host bound it as it loaded.
void undo_binding_at_load(const struct host *host);
