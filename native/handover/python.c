#include "handover/python.h"
#include "handover/variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int (*_Atomic is_initialized)(void);
static bool skips_site;

void note_python_flags(char *const *arguments) {
    if (!arguments || !*arguments || !strstr(*arguments, "python")) return;
    for (arguments++; *arguments && **arguments == '-' && (*arguments)[1]; arguments++) {
        const char *flags = *arguments + 1;
        if (*flags == '-') continue;
        // Each of these takes the rest of the word, or else the next one.
        const char *end = flags + strcspn(flags, "cmWXQ");
        if (memchr(flags, 'S', end - flags)) skips_site = true;
        if (*end == 'c' || *end == 'm' || (*end && !end[1] && !*++arguments)) return;
    }
}

static char *get_for_python(const char *name) {
    char *value = getenv(name), *longer;
    if (strcmp(name, "PYTHONPATH") || skips_site || is_initialized() || unspin_is_disabled()) return value;
    const char *folder = get_variable("UNSPIN_STARTUP"), *theirs = value ? value : "";
    if (!folder || !*folder || asprintf(&longer, "%s%s%s", folder, *theirs ? ":" : "", theirs) < 0) return value;
    return keep_forever(longer);
}

void offer_start_up_to(const struct image *image) {
    int (*test)(void) = image_find(image, "Py_IsInitialized", NULL);
    if (!test || test()) return;
    is_initialized = test;
    image_rewrite_import(image, "getenv", get_for_python);
}
