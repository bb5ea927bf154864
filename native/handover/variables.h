// The C environment, and whose each entry of it is. docs/architecture.md has the outline.
//
// A default is an entry that unspin made for this process's libraries. It is known by its address, so the same text is
// the program's as soon as the program sets it. Changes are safe beside other threads' getenv.
#pragma once

#include "base/system.h"

// Whether a NAME=VALUE entry sets this variable.
bool has_name(const char *entry, const char *name);

// Both are safe in a signal handler. A shell replaces getenv with one that reads its own tables.
const char *value_in(char *const *entries, const char *name);
const char *get_variable(const char *name);

// Whether it has a value that is not empty.
bool is_set(const char *name);

// For unspin's own variables, which children inherit. The text is copied.
void put_variable(const char *name, const char *value);
void remove_variable(const char *name);

// Sets a variable for this process alone. Children get the entry that it hides, if there is one.
void add_default(const char *name, const char *value);
void withdraw_default(const char *name);
// Null unless the variable now holds a default.
const char *get_default(const char *name);

// Whether the launcher had to export this variable, and it still has that value.
bool is_exported(const char *name);

// The program's own entry: the given one, or for a default what that hides, or null. Safe in a signal handler.
char *programs_entry(char *entry);
bool has_had_defaults(void);

// strdup, for code that moves every entry and then overwrites the old ones. A default stays one.
char *copy_unless_default(const char *text);
