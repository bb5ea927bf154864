// Views of the ELF objects that the loader has mapped. Nothing here locks or allocates.
// image.c reads them, and rewriting.c writes.
#pragma once

#include "base/system.h"

#include <link.h>

struct image {
    const char *path; // empty for the main program
    const char *soname;
    uintptr_t base, start, end;
    uintptr_t relro_start, relro_end; // the part made read-only after relocation
    const Elf64_Phdr *code;           // the largest executable segment
    const Elf64_Phdr *segments;
    size_t segment_count;
    const Elf64_Dyn *dynamic;
    const char *strings;
    const Elf64_Sym *symbols;
    const uint32_t *gnu_hash, *sysv_hash;
    const Elf64_Half *symbol_versions;
    const Elf64_Verneed *needed_versions;
    const Elf64_Verdef *defined_versions;
    struct {
        const Elf64_Rela *first;
        size_t count;
    } relocations[2];
};

// One place where the loader stores the address of a symbol from another object.
struct import {
    const char *name;
    const Elf64_Sym *symbol;
    void **slot;
    bool weak;
    bool may_be_lazy; // then, until its first call, the slot points back into the image
};

// Where it leads now. A slot need not be aligned.
static inline void *import_target(const struct import *import) {
    void *target;
    __builtin_memcpy(&target, import->slot, sizeof target);
    return target;
}

static inline const Elf64_Phdr *larger_code(const Elf64_Phdr *code, const Elf64_Phdr *segment) {
    bool is_code = segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X);
    return is_code && (!code || segment->p_filesz > code->p_filesz) ? segment : code;
}

static inline bool image_holds(const struct image *image, const void *address) {
    return (uintptr_t)address - image->start < image->end - image->start;
}

// False for an object without a dynamic symbol table.
bool image_open(struct image *image, const struct dl_phdr_info *info);

const char *image_file_name(const struct image *image);
// The same for a message.
static inline const char *image_title(const struct image *image) {
    return image->path[0] ? image_file_name(image) : "the program";
}

// The address of a function that the image itself defines. A null version asks for the default one.
void *image_find(const struct image *image, const char *name, const char *version);
const Elf64_Sym *image_find_symbol(const struct image *image, const char *name, const char *version);

// Steps through the imports, starting from *cursor == 0. A symbol appears once for each slot that it has.
bool image_next_import(const struct image *image, size_t *cursor, struct import *import);
bool image_imports(const struct image *image, const char *name);

// The same steps with the symbols that the image defines itself, and yet reaches through the loader.
bool image_next_reference(const struct image *image, size_t *cursor, struct import *import);

// Null for an unversioned import.
const char *image_import_version(const struct image *image, const struct import *import);

// Steps through the names of the libraries that the image needs, starting from *cursor == 0.
const char *image_next_dependency(const struct image *image, size_t *cursor);

// Whether the loader would take this image for a dependency of that name.
bool image_answers_to(const struct image *image, const char *dependency);

// Whether Intel or another maker ships it under a licence that forbids altering it. Nothing below writes to those.
bool image_is_closed(const struct image *image);

// Points an import at another function. False if its slot cannot be written.
bool image_rewrite_slot(const struct image *image, void **slot, void *function);
// The same for each slot of this import that can be written.
void image_rewrite_import(const struct image *image, const char *name, void *function);

// One of an image's exports, and the function that the loader is to give out for it from now on.
struct export {
    const char *name, *version;
    void *function;
    void **original; // if given, its code is led there too where that can be done, and this then gets a way to run it
};

// False, having changed nothing, if the symbol table cannot be written. Names that the image lacks are left out.
bool image_redirect_exports(const struct image *image, const struct export *exports, size_t count);
