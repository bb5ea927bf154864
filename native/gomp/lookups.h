// Makes a copy of libgomp give out our functions for its own.
//
// Not every caller comes by our exports: there are dlsym, RTLD_DEEPBIND, and a copy that is ahead of us in the global
// scope. All of those read the copy's symbol table, so that is where the answers are changed.
#pragma once

#include "gomp/dispatch.h"

// False if the table cannot be written. In a copy that has run, the program may have kept pointers to the commonest
// queries, so their code is led to us too.
bool redirect_lookups(struct target *target, bool has_run);

// What to bind an import of this copy's to. Among several runtimes, that has to say which copy is meant wherever the
// return address may not.
void *function_for_import(const struct target *target, const struct symbol *symbol);
