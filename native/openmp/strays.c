#include "openmp/strays.h"
#include "loader/scope.h"

#include <stdlib.h>
#include <string.h>

static bool may_come_to_us(const struct image *image, const struct import *import) {
    static struct image own;
    if (!own.dynamic) image_of(own_object(), &own);
    const char *version = image_import_version(image, import);
    if (is_in_unspin(import_target(import))) return import->weak || !version || strcmp(version, "VERSION") == 0;
    return !version && import->may_be_lazy && image_holds(image, import_target(import)) &&
           image_find(&own, import->name, "VERSION");
}

struct stray *find_strays(const struct image *image, const struct provider *provider) {
    if (provider && provider->image.start == image->start) return NULL;
    struct stray *strays = NULL;
    size_t count = 0;
    struct import import;
    for (size_t cursor = 0; image_next_reference(image, &cursor, &import);) {
        if (!is_openmp_symbol(import.name) || !may_come_to_us(image, &import)) continue;
        // Most were linked to their runtime, and need no search.
        if (!import.weak && image_import_version(image, &import) && provider) continue;
        void *definition = definition_for(image, import.name);
        if (provider_at(definition) || is_in_unspin(definition) || (!definition && !import.weak)) continue;
        if (definition || !import.may_be_lazy) image_rewrite_slot(image, import.slot, definition);
        if (!definition) continue;
        if (!(strays = realloc(strays, (count + 2) * sizeof *strays)))
            fatal("out of memory reading a library's imports");
        strays[count++] = (struct stray){import.name, definition};
        strays[count].name = NULL;
    }
    return strays;
}
