// Checks that every OpenMP call which an object can make is one that works inside our teams.
//
// A call that reaches libgomp directly finds no team there: every member would win `single` or run a whole loop. So one
// import that we do not know sends all later regions in the process to the program's own runtimes.
#pragma once

#include "base/stats.h"
#include "gomp/symbols.h"
#include "loader/loader.h"

#define NO_OBSTACLE COUNT_REGIONS

// Why no region can run on our pool, or NO_OBSTACLE.
extern _Atomic enum counter process_obstacle;

void set_obstacle(enum counter reason);

// Our definition of this import, if it names one.
const struct symbol *symbol_for(const struct image *image, const struct import *import);

// Whether we could run regions beside this import of an object that is bound to libgomp.
bool import_is_understood(const struct image *image, const struct import *import);

// Returns the client's notes.
uint64_t check_imports(const struct image *image, const struct provider *provider);
