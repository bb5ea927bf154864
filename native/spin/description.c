#include "spin/description.h"
#include "loader/image.h"

#include <errno.h>
#include <string.h>

static bool has_file_name(const struct description *description, const char *name) {
    for (const char *const *start = description->file_names; start && *start; start++)
        if (strncmp(name, *start, strlen(*start)) == 0) return true;
    return description->program && strcmp(name, description->program) == 0;
}

const struct description *describe_image(const struct image *image) {
    const char *name = image->soname ? image->soname : image_file_name(image);
    if (!image->path[0]) name = program_invocation_short_name;
    for (const struct description *const *each = descriptions, *known; (known = *each); each++)
        if ((has_file_name(known, name) || (known->key_routine && image_find(image, known->key_routine, NULL))) &&
            (!known->import || image_imports(image, known->import)))
            return image_is_closed(image) ? NULL : known;
    return NULL;
}

static bool exports(const struct elf_file *file, const char *wanted) {
    const char *name;
    uint64_t address;
    for (struct symbol_cursor cursor = elf_symbols(file, SHT_DYNSYM); elf_next_function(&cursor, &name, &address);)
        if (strcmp(name, wanted) == 0) return true;
    return false;
}

const struct description *describe_file(const struct elf_file *file, const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    for (const struct description *const *each = descriptions, *known; (known = *each); each++)
        if ((has_file_name(known, name) || (known->key_routine && exports(file, known->key_routine))) &&
            (!known->import || elf_import_slot(file, known->import)))
            return image_is_closed(&(struct image){.path = path}) ? NULL : known;
    return NULL;
}
