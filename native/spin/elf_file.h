// A library as it is on disk. Reading it there finds the symbols that are not loaded, and leaves nothing resident.
// Addresses are the file's own. Every read is checked against the file's size.
#pragma once

#include "base/system.h"

#include <elf.h>

struct elf_file {
    int descriptor;
    const uint8_t *bytes;
    size_t size;
    const Elf64_Phdr *segments, *code; // the last is the largest executable one
    const Elf64_Shdr *sections;
    size_t segment_count, section_count;
    uint64_t unwind_header;
    const int32_t (*functions)[2]; // sorted: where each starts and where it is described, both from unwind_header
    size_t function_count;
};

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
