// The one reader of ELF files: their headers, sections and symbols. Any file may be damaged, so every read is checked
// against its size. Addresses are the file's own. The tables that the loader has relocated in memory are image.h's.
#pragma once

#include "base/system.h"

#include <elf.h>

struct elf_file {
    int descriptor;
    const uint8_t *bytes; // null where the file is read through its descriptor
    size_t size;
    Elf64_Ehdr header;
    // Only elf_open sets the rest.
    const Elf64_Phdr *segments, *code; // the last is the largest executable one
    size_t segment_count;
    uint64_t unwind_header;
    const int32_t (*functions)[2]; // sorted: where each starts and where it is described, both from unwind_header
    size_t function_count;
};

enum elf_kind { NOT_ELF, FOREIGN_ELF, NATIVE_ELF };
enum elf_search { ELF_FOUND, ELF_ABSENT, ELF_CUT_SHORT };

// These four map nothing and use little stack, so they are safe in a signal handler and after vfork.
// The descriptor stays the caller's.
enum elf_kind elf_from_descriptor(struct elf_file *file, int descriptor);
enum elf_kind elf_from_memory(struct elf_file *file, const void *bytes, size_t size);
// How many of the bytes were there. The file need not be ELF.
size_t elf_read(const struct elf_file *file, void *into, size_t size, uint64_t offset);
enum elf_search elf_find_segment(const struct elf_file *file, unsigned type, Elf64_Phdr *segment);

// Whether a function that is local to the file starts at this address, and has a name that begins so. It allocates.
bool elf_local_name_begins(const struct elf_file *file, uint64_t address, const char *prefix);

// What follows needs the whole file mapped, which leaves nothing resident once it is closed.

struct function {
    uint64_t address, size;
    size_t number; // in order of address
};

// Null, or why it cannot be read. Close it either way.
const char *elf_open(struct elf_file *file, const char *path);
void elf_close(struct elf_file *file);

// Null unless all of these bytes are in the file.
const uint8_t *elf_bytes(const struct elf_file *file, uint64_t address, uint64_t size);

// The function that holds an address, by the unwind tables, which even a stripped file keeps.
bool elf_function_at(const struct elf_file *file, uint64_t address, struct function *function);

// Steps through the functions that a symbol table (SHT_DYNSYM or SHT_SYMTAB) defines.
struct symbol_cursor {
    const Elf64_Sym *next, *end;
    const char *names;
    size_t names_size;
};
struct symbol_cursor elf_symbols(const struct elf_file *file, unsigned table);
bool elf_next_function(struct symbol_cursor *cursor, const char **name, uint64_t *address);

// The slot through which the file calls a function of another library, or 0.
uint64_t elf_import_slot(const struct elf_file *file, const char *name);
