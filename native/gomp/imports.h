// Checks that every OpenMP call which an object can make is one that works inside our teams.
//
// A call that reaches libgomp directly finds no team there: every member would win `single` or run a whole loop. So one
// import that we do not know sends all later regions of that copy to it.
#pragma once

#include "gomp/dispatch.h"

// Takes on a runtime that has just been found, or sets its obstacle.
void gomp_serve(const struct provider *provider);

// Our definition of this import, if it names one.
const struct symbol *symbol_for(const struct image *image, const struct import *import);

// Whether we could run regions beside this import of an object that is bound to libgomp.
bool import_is_understood(const struct image *image, const struct import *import);

// Whether the import leads to libgomp's own definition, as when it was bound before its look-ups were redirected.
bool goes_around_us(const struct import *import, const struct symbol *symbol);

// For an object that has just been loaded. Returns its notes as a client.
uint64_t gomp_adopt(const struct image *image, const struct provider *provider);
