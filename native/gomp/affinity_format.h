// OMP_DISPLAY_AFFINITY, and the entry points that format a member's affinity.
#pragma once

#include "team/team.h"

// For an open region. As libgomp does, prints a line for each member of a nested team, or of one that has changed.
void display_affinity_if_changed(struct team *team);
