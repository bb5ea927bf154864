#include "handover/variables.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

// An entry is longer than its text, so that malloc does not give its address to the same text of the program's.
enum { SPARE_BYTES = 256, MOST_AUXILIARY_TYPES = 64 };

// Never freed once published. Perl frees the entries of the environment, so that is a block of its own.
struct default_entry {
    struct default_entry *earlier;
    char *entry, *hidden;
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

// An array that is made before main becomes its third argument, and programs look for this after that one's end.
static void write_auxiliary_vector(unsigned long *words) {
    int saved_errno = errno;
    for (unsigned long type = 1; type < MOST_AUXILIARY_TYPES; type++) {
        errno = 0;
        unsigned long value = getauxval(type);
        if (!errno) *words++ = type, *words++ = value;
    }
    errno = saved_errno;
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
    char **entries = keep_forever(allocate((length + 2 + 2 * MOST_AUXILIARY_TYPES) * sizeof *entries));
    for (size_t i = 0; i < length; i++)
        if (!has_name(old[i], name)) entries[kept++] = old[i];
    if (entry) {
        // Not last, nor first: programs that set their title take those two for the bounds of the kernel's strings.
        size_t place = kept < 2 ? kept : kept - 1;
        entries[kept++] = entries[place];
        entries[place] = entry;
    }
    write_auxiliary_vector((unsigned long *)(entries + kept + 1));
    __atomic_store_n(&environ, entries, __ATOMIC_RELEASE);
}

void put_variable(const char *name, const char *value) {
    char *entry;
    if (asprintf(&entry, "%s=%s", name, value) >= 0) replace_entry(name, keep_forever(entry));
}

void remove_variable(const char *name) {
    if (get_variable(name)) replace_entry(name, NULL);
}

static struct default_entry *default_at(const char *entry) {
    struct default_entry *each = newest_default;
    while (each && (each->entry != entry || strcmp(each->text, entry))) each = each->earlier;
    return each;
}

char *programs_entry(char *entry) {
    const struct default_entry *found = default_at(entry);
    return found ? found->hidden : entry;
}

char *copy_unless_default(const char *text) {
    struct default_entry *found = default_at(text);
    if (!found) return strdup(text);
    if (found->hidden) found->hidden = strdup(found->hidden);
    return found->entry;
}

bool has_had_defaults(void) { return newest_default; }

const char *get_default(const char *name) {
    char *entry = entry_in(environ, name);
    return programs_entry(entry) != entry ? entry + strlen(name) + 1 : NULL;
}

void add_default(const char *name, const char *value) {
    const char *present = get_default(name);
    if (present && strcmp(present, value) == 0) return;
    size_t size = strlen(name) + strlen(value) + sizeof "=";
    struct default_entry *added = allocate_unaligned(sizeof *added + size);
    sprintf(added->text, "%s=%s", name, value);
    added->entry = strcpy(allocate_unaligned(size + SPARE_BYTES), added->text);
    added->hidden = programs_entry(entry_in(environ, name));
    added->earlier = newest_default;
    while (!atomic_compare_exchange_weak(&newest_default, &added->earlier, added)) continue;
    replace_entry(name, added->entry);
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
