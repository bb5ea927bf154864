#include "openmp/wait_settings.h"
#include "base/tables.h"
#include "openmp/variables.h"
#include "wait/waiting.h"

#include <stdlib.h>
#include <string.h>

// Each has a second variable, which holds the value that a library gave it. Children inherit both.
#define MARKED(name)                                                                                                   \
    { name, "UNSPIN_FROM_LIBRARY_" name }
static const struct { const char *name, *mark; } settings[] = {SPIN_VARIABLES(MARKED)};

static void read_values(const char **values) {
    for (size_t i = 0; i < COUNT_OF(settings); i++) values[i] = getenv(settings[i].name);
}

static int note_changes(const char *const *before, int result) {
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        const char *value = getenv(settings[i].name);
        if (value && value != before[i]) setenv(settings[i].mark, value, true);
    }
    return result;
}

static int librarys_setenv(const char *name, const char *value, int overwrites) {
    const char *before[COUNT_OF(settings)];
    read_values(before);
    return note_changes(before, setenv(name, value, overwrites));
}

static int librarys_putenv(char *entry) {
    const char *before[COUNT_OF(settings)];
    read_values(before);
    return note_changes(before, putenv(entry));
}

void watch_wait_settings_of(const struct image *image) {
    if (!image->path[0]) return;
    image_rewrite_import(image, "setenv", librarys_setenv);
    image_rewrite_import(image, "putenv", librarys_putenv);
}

const char *users_wait_setting(const char *name) {
    const char *value = getenv(name);
    for (size_t i = 0; value && i < COUNT_OF(settings); i++) {
        const char *marked = strcmp(settings[i].name, name) ? NULL : getenv(settings[i].mark);
        if (marked && strcmp(marked, value) == 0) return NULL;
    }
    return value;
}

uint64_t spin_by_wait_policy(void) {
    if (is_word(getenv("OMP_WAIT_POLICY"), "passive")) return 0;
    return is_word(users_wait_setting("OMP_WAIT_POLICY"), "active") ? SPIN_FOREVER_NS : SPIN_ADAPTIVELY;
}
