#include "handover/preloads.h"
#include "handover/programs.h"
#include "handover/variables.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Before each path. The file is the same, and the entry differs from any that the program may set for it.
#define MARK "/."
// Before the mark, where we will not see which program gets the entry. To glibc's loader this leads from the program's
// folder up to the root. To musl's it is a missing file, which that passes over in silence.
#define UP "/../../../../../../../.."
#define FOR_GLIBC "/$ORIGIN" UP UP UP UP
#define SEPARATORS ": "
#define LENGTH(text) (sizeof(text) - 1)

// Steps through a list: each turn has the path at `path`, and its `length`.
#define FOR_EACH_PATH(path, length, list)                                                                              \
    for (const char *path = list; (length = strcspn(path, ":")); path += length + (path[length] != '\0'))

struct preloads preloads_of(char *const *entries) {
    const char *first = value_in(entries, "UNSPIN_PRELOAD_FIRST"), *last = value_in(entries, "UNSPIN_PRELOAD");
    return (struct preloads){first ? first : "", last ? last : "", false};
}

static bool can_load_list(const char *list, bool as_any_user) {
    size_t length;
    FOR_EACH_PATH(path, length, list) {
        if (*path != '/' || length >= LONGEST_PATH) return false;
        char file[length + 1];
        *(char *)mempcpy(file, path, length) = '\0';
        if (strpbrk(file, " $") || !is_readable(file) || (as_any_user && !is_open_to_anyone(file))) return false;
    }
    return true;
}

bool can_load(struct preloads preloads, bool as_any_user) {
    return can_load_list(preloads.first, as_any_user) && can_load_list(preloads.last, as_any_user);
}

static size_t list_size(const char *list) {
    size_t size = 0, length;
    FOR_EACH_PATH(path, length, list) size += LENGTH(":" FOR_GLIBC MARK) + length;
    return size;
}

size_t preload_size(const char *value, struct preloads preloads) {
    return sizeof PRELOAD "=" + (value ? strlen(value) : 0) + list_size(preloads.first) + list_size(preloads.last);
}

static bool is_listed(const char *word, size_t word_length, const char *list) {
    if (strncmp(word, FOR_GLIBC, LENGTH(FOR_GLIBC)) == 0) word += LENGTH(FOR_GLIBC), word_length -= LENGTH(FOR_GLIBC);
    if (strncmp(word, MARK, LENGTH(MARK))) return false;
    size_t length;
    FOR_EACH_PATH(path, length, list) {
        if (LENGTH(MARK) + length == word_length && memcmp(word + LENGTH(MARK), path, length) == 0) return true;
    }
    return false;
}

// Each entry goes with one separator, so an empty value comes back empty. False if there was no value.
static bool remove_preloads(char *value, struct preloads preloads) {
    for (char *word = value; *word;) {
        size_t length = strcspn(word, SEPARATORS);
        char *end = word + length;
        if (!is_listed(word, length, preloads.first) && !is_listed(word, length, preloads.last)) {
            word = end + (*end != '\0');
        } else if (word > value) {
            memmove(word - 1, end, strlen(end) + 1);
            word--;
        } else if (*end) {
            memmove(word, end + 1, strlen(end));
        } else {
            return false;
        }
    }
    return true;
}

// Whether the value has a library of this path's file name. Two copies of ours must not compete.
static bool has_copy_of(const char *value, const char *path, size_t length) {
    const char *name = memrchr(path, '/', length);
    size_t name_length = name ? path + length - name : 0;
    for (const char *slash = value; name && (slash = strchr(slash, '/')); slash++)
        if (strcspn(slash, SEPARATORS) == name_length && memcmp(slash, name, name_length) == 0) return true;
    return false;
}

// Inserts a list at `place`, which is the start of the value or the end of one of its words.
static void insert_preloads(const char *value, bool *has_value, char *place, bool is_in_front, const char *mark,
                            const char *list) {
    size_t length;
    FOR_EACH_PATH(path, length, list) {
        if (has_copy_of(value, path, length)) continue;
        size_t size = *has_value + strlen(mark) + length;
        memmove(place + size, place, strlen(place) + 1);
        if (*has_value && !is_in_front) *place++ = ':';
        place = mempcpy(mempcpy(place, mark, strlen(mark)), path, length);
        if (*has_value && is_in_front) *place = ':';
        *has_value = true;
        is_in_front = false;
    }
}

// Sanitizers insist on being first.
static char *end_of_sanitizers(char *value) {
    static const char *const names[] = {"libasan", "libtsan", "libclang_rt"};
    for (char *end = value;;) {
        char *word = end + strspn(end, SEPARATORS);
        size_t length = strcspn(word, SEPARATORS), name = 0;
        while (name < COUNT_OF(names) && !memmem(word, length, names[name], strlen(names[name]))) name++;
        if (name == COUNT_OF(names)) return end;
        end = word + length;
    }
}

bool write_preload(char *entry, const char *value, struct preloads removed, struct preloads added) {
    char *text = stpcpy(entry, PRELOAD "=");
    bool has_value = value && remove_preloads(strcpy(text, value), removed);
    if (!has_value) *text = '\0';
    char *place = end_of_sanitizers(text);
    // The loader finds the program's folder in /proc.
    const char *mark = added.are_passed_on && is_readable("/proc/self/maps") ? FOR_GLIBC MARK : MARK;
    insert_preloads(text, &has_value, place, place == text, mark, added.first);
    insert_preloads(text, &has_value, text + strlen(text), false, mark, added.last);
    return has_value;
}

// Programs that set their title take the array's first and last entries for the bounds of the kernel's strings.
static void take_back(char **entry, struct preloads preloads) {
    static char placeholder[] = PLACEHOLDER "=1"; // bash writes into its entries
    char *end = strchr(*entry, '\0');
    if (remove_preloads(*entry + sizeof PRELOAD, preloads)) {
        // So that /proc/PID/environ holds nothing but whole entries.
        char *rest = strchr(*entry, '\0') + 1;
        if (rest >= end) return;
        memset(rest, '_', end - rest);
        if ((size_t)(end - rest) >= sizeof PLACEHOLDER) memcpy(rest, placeholder, sizeof PLACEHOLDER);
    } else if (entry[1] || entry == environ) {
        *entry = placeholder;
    } else {
        *entry = entry[-1];
        entry[-1] = placeholder;
    }
}

void pass_on_preloads(void) {
    struct preloads preloads = preloads_of(environ);
    const char *value = get_variable(PRELOAD);
    if (!value || !has_preloads(preloads)) return;
    preloads.are_passed_on = true;
    char *entry = allocate_unaligned(preload_size(value, preloads));
    write_preload(entry, value, preloads, preloads);
    put_variable(PRELOAD, entry + sizeof PRELOAD);
    free(entry);
}

void take_back_preloads(void) {
    struct preloads preloads = preloads_of(environ);
    for (char **entry = environ; has_preloads(preloads) && *entry; entry++)
        if (has_name(*entry, PRELOAD)) take_back(entry, preloads);
}
