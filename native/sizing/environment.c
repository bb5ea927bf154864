#include "sizing/environment.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool has_name(const char *entry, const char *name) {
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

const char *get_variable(const char *name) {
    for (char **each = environ; each && *each; each++)
        if (has_name(*each, name)) return *each + strlen(name) + 1;
    return NULL;
}

bool is_set(const char *name) {
    const char *value = get_variable(name);
    return value && *value;
}

void remove_entry(const char *entry, size_t length) {
    char **kept = environ;
    for (char **each = environ; *each; each++)
        if (strncmp(*each, entry, length) || (*each)[length]) *kept++ = *each;
    *kept = NULL;
}

// setenv may free the array that another thread's getenv is reading. This leaves the old one as it is.
static void replace_entry(const char *name, char *entry) {
    size_t length = 0, kept = 0;
    while (environ && environ[length]) length++;
    char **entries = keep_forever(allocate((length + 2) * sizeof *entries));
    for (size_t i = 0; i < length; i++)
        if (!has_name(environ[i], name)) entries[kept++] = environ[i];
    entries[kept] = keep_forever(entry);
    __atomic_store_n(&environ, entries, __ATOMIC_RELEASE);
}

void put_variable(const char *name, const char *value) {
    char *entry;
    if (asprintf(&entry, "%s=%s", name, value) >= 0) replace_entry(name, entry);
}

void remove_variable(const char *name) {
    if (get_variable(name)) replace_entry(name, NULL);
}
