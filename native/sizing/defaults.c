#include "sizing/defaults.h"
#include "sizing/budget.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MARKER "UNSPIN_DEFAULTED"

// Works on `environ` itself, since a shell replaces unsetenv with one that acts on its own tables.
static void remove_entry(const char *entry, size_t length) {
    char **kept = environ;
    for (char **each = environ; *each; each++)
        if (strncmp(*each, entry, length) || (*each)[length]) *kept++ = *each;
    *kept = NULL;
}

void drop_inherited_defaults(void) {
    char **marker = environ;
    while (marker && *marker && strncmp(*marker, MARKER "=", sizeof MARKER)) marker++;
    if (!marker || !*marker) return;
    const char *entry = *marker;
    // An entry whose value has changed since is somebody's own choice, and does not match.
    for (const char *choice = entry + sizeof MARKER; *choice; choice += strspn(choice, ";")) {
        size_t length = strcspn(choice, ";");
        remove_entry(choice, length);
        choice += length;
    }
    remove_entry(entry, strlen(entry));
}

// setenv may free the array that another thread's getenv is reading. This leaves the old one as it is.
static void add_default(const char *name, unsigned count) {
    const char *earlier = getenv(MARKER);
    char *entry, *marker;
    if (asprintf(&entry, "%s=%u", name, count) < 0) return;
    if (asprintf(&marker, MARKER "=%s%s%s", earlier ? earlier : "", earlier ? ";" : "", entry) < 0) return;
    size_t length = 0, kept = 0, name_length = strlen(name) + 1;
    while (environ && environ[length]) length++;
    char **entries = allocate((length + 3) * sizeof *entries);
    for (size_t i = 0; i < length; i++)
        if (strncmp(environ[i], marker, sizeof MARKER) && strncmp(environ[i], entry, name_length))
            entries[kept++] = environ[i];
    entries[kept++] = entry;
    entries[kept] = marker;
    __atomic_store_n(&environ, entries, __ATOMIC_RELEASE);
}

static bool is_pool_library(const struct image *image) {
    static const char *const name_parts[] = {"openblas", "libmkl", "libblis", "libarrow"};
    static const char *const functions[] = {"omp_get_max_threads", "openblas_get_num_threads", "MKL_Get_Max_Threads"};
    for (size_t i = 0; i < COUNT_OF(name_parts); i++)
        if (strstr(image_file_name(image), name_parts[i])) return true;
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (image_find(image, functions[i], NULL)) return true;
    return false;
}

static struct budget own_budget(void) {
    cpu_mask allowed;
    get_affinity(&allowed);
    return read_budget("", &allowed);
}

int unspin_budget(void) {
    unsigned asked = parse_count(getenv("UNSPIN_THREADS"));
    return (int)(asked ? asked : own_budget().threads);
}

void size_pools_of(const struct image *image) {
    static bool sized;
    if (sized || !is_pool_library(image)) return;
    sized = true;
    const char *own = getenv("OMP_NUM_THREADS"), *asked = getenv("UNSPIN_THREADS");
    if ((own && *own) || (asked && strcmp(asked, "keep") == 0)) return;
    unsigned count = parse_count(asked);
    if (!count) {
        struct budget budget = own_budget();
        if (budget.threads >= budget.logical_cpus) return;
        count = budget.threads;
    }
    // Every library ranks this one below its own variables, so those still win.
    add_default("OMP_NUM_THREADS", count);
}
