#include "handover/variables.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Never changed or freed once published: the environment, and copies of its array, may point into one.
struct default_entry {
    struct default_entry *earlier;
    char *hidden;
    char text[];
};

static struct default_entry *_Atomic newest_default;

bool has_name(const char *entry, const char *name) {
    if (*entry != *name) return false;
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

static char *entry_in(char *const *entries, const char *name) {
    for (; entries && *entries; entries++)
        if (has_name(*entries, name)) return *entries;
    return NULL;
}

const char *value_in(char *const *entries, const char *name) {
    const char *entry = entry_in(entries, name);
    return entry ? entry + strlen(name) + 1 : NULL;
}

const char *get_variable(const char *name) { return value_in(environ, name); }

bool is_set(const char *name) {
    const char *value = get_variable(name);
    return value && *value;
}

// setenv may free the array that another thread's getenv is reading. This leaves the old one whole.
static void replace_entry(const char *name, char *entry) {
    char **old = environ;
    size_t length = 0, kept = 0;
    for (; old && old[length]; length++) {
        if (!entry || !has_name(old[length], name)) continue;
        __atomic_store_n(&old[length], entry, __ATOMIC_RELEASE);
        return;
    }
    char **entries = keep_forever(allocate((length + 2) * sizeof *entries));
    for (size_t i = 0; i < length; i++)
        if (!has_name(old[i], name)) entries[kept++] = old[i];
    entries[kept] = entry;
    __atomic_store_n(&environ, entries, __ATOMIC_RELEASE);
}

void put_variable(const char *name, const char *value) {
    char *entry;
    if (asprintf(&entry, "%s=%s", name, value) >= 0) replace_entry(name, keep_forever(entry));
}

void remove_variable(const char *name) {
    if (get_variable(name)) replace_entry(name, NULL);
}

char *programs_entry(char *entry) {
    for (const struct default_entry *each = newest_default; each; each = each->earlier)
        if (each->text == entry) return each->hidden;
    return entry;
}

bool has_had_defaults(void) { return newest_default; }

const char *get_default(const char *name) {
    char *entry = entry_in(environ, name);
    return programs_entry(entry) != entry ? entry + strlen(name) + 1 : NULL;
}

static char *default_text(const char *name, const char *value, char *hidden) {
    struct default_entry *each = newest_default;
    for (; each; each = each->earlier)
        if (each->hidden == hidden && has_name(each->text, name) && strcmp(each->text + strlen(name) + 1, value) == 0)
            return each->text;
    each = allocate_unaligned(sizeof *each + strlen(name) + strlen(value) + sizeof "=");
    sprintf(each->text, "%s=%s", name, value);
    each->hidden = hidden;
    each->earlier = newest_default;
    while (!atomic_compare_exchange_weak(&newest_default, &each->earlier, each)) continue;
    return each->text;
}

void add_default(const char *name, const char *value) {
    replace_entry(name, default_text(name, value, programs_entry(entry_in(environ, name))));
}

void withdraw_default(const char *name) {
    char *entry = entry_in(environ, name), *hidden = programs_entry(entry);
    if (hidden != entry) replace_entry(name, hidden);
}

bool is_exported(const char *name) {
    const char *entry = entry_in(environ, name), *marks = get_variable("UNSPIN_EXPORTED");
    for (size_t length; entry && marks && *marks; marks += length + (marks[length] != '\0')) {
        length = strcspn(marks, "+");
        if (strncmp(marks, entry, length) == 0 && !entry[length]) return true;
    }
    return false;
}
