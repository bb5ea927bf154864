// Python imports only the first sitecustomize on its path, and wrappers put their own first or replace PYTHONPATH.
// So as a Python starts, our folder goes first again. Ours then restores the variable, and runs theirs.
#include "sizing/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern int Py_IsInitialized(void) __attribute__((weak));

static bool is_first_in(const char *list, const char *folder) {
    size_t length = strcspn(list, ":");
    if (length && list[length - 1] == '/') length--;
    return length == strlen(folder) && strncmp(list, folder, length) == 0;
}

__attribute__((constructor)) static void put_start_up_folder_first(void) {
    if (!Py_IsInitialized || Py_IsInitialized() || unspin_is_disabled()) return;
    const char *folder = get_variable("UNSPIN_STARTUP"), *path = get_variable("PYTHONPATH");
    if (!folder || !*folder || (path && is_first_in(path, folder))) return;
    bool has_others = path && *path;
    char *changed;
    // The trailing slash tells this entry from the launcher's.
    if (asprintf(&changed, "%s/%s%s", folder, has_others ? ":" : "", has_others ? path : "") < 0) return;
    put_variable("PYTHONPATH", changed);
    free(changed);
}
