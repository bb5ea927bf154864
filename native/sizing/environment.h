// Edits the C environment in ways that are safe beside other threads' getenv and under a shell's own setenv.
#pragma once

#include "base/system.h"

// Both copy their text.
void put_variable(const char *name, const char *value);
void remove_variable(const char *name);

// Removes the first `length` bytes of `entry`, a NAME=VALUE, if the environment holds exactly that.
void remove_entry(const char *entry, size_t length);

// Like getenv, which a shell replaces with one that reads its own tables.
const char *get_variable(const char *name);

// Whether it has a value that is not empty.
bool is_set(const char *name);

// Whether a NAME=VALUE entry sets this variable.
bool has_name(const char *entry, const char *name);
