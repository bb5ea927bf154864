#include "openmp/wait_settings.h"
#include "openmp/variables.h"
#include "wait/waiting.h"

#include <stdlib.h>
#include <string.h>

static const char *const names[] = {"OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME", "KMP_LIBRARY"};
// Known by their addresses, so a later value of the program's is the user's again.
static const char *_Atomic librarys_values[COUNT_OF(names)];

static void read_values(const char **values) {
    for (size_t i = 0; i < COUNT_OF(names); i++) values[i] = getenv(names[i]);
}

static int note_changes(const char *const *before, int result) {
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (getenv(names[i]) != before[i]) librarys_values[i] = getenv(names[i]);
    return result;
}

static int librarys_setenv(const char *name, const char *value, int overwrites) {
    const char *before[COUNT_OF(names)];
    read_values(before);
    return note_changes(before, setenv(name, value, overwrites));
}

static int librarys_putenv(char *entry) {
    const char *before[COUNT_OF(names)];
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
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (value == librarys_values[i]) return NULL;
    return value;
}

uint64_t spin_by_wait_policy(void) {
    if (is_word(getenv("OMP_WAIT_POLICY"), "passive")) return 0;
    return is_word(users_wait_setting("OMP_WAIT_POLICY"), "active") ? SPIN_FOREVER_NS : SPIN_ADAPTIVELY;
}
