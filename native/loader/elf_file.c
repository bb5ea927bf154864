#include "loader/elf_file.h"
#include "loader/image.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OUR_MACHINE EM_X86_64
#else
#define OUR_MACHINE EM_AARCH64
#endif

// Version 1, with 32-bit entries that count from the header: what every linker writes.
#define UNWIND_ENCODINGS "\x01\x1b\x03\x3b"

#define SYMBOLS_PER_READ 2048

size_t elf_read(const struct elf_file *file, void *into, size_t size, uint64_t offset) {
    if (!file->bytes) {
        // A raw system call is no cancellation point, and another preload's version may allocate.
        long count = syscall(SYS_pread64, file->descriptor, into, size, offset);
        return count < 0 ? 0 : (size_t)count;
    }
    if (offset >= file->size) return 0;
    size = smaller(size, file->size - offset);
    memcpy(into, file->bytes + offset, size);
    return size;
}

static bool read_entry(const struct elf_file *file, void *entry, size_t size, uint64_t table, size_t index) {
    return elf_read(file, entry, size, table + index * size) == size;
}

static enum elf_kind read_header(struct elf_file *file) {
    Elf64_Ehdr *header = &file->header;
    if (!read_entry(file, header, sizeof *header, 0, 0) || memcmp(header->e_ident, ELFMAG, SELFMAG)) return NOT_ELF;
    return header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == OUR_MACHINE ? NATIVE_ELF : FOREIGN_ELF;
}

enum elf_kind elf_from_descriptor(struct elf_file *file, int descriptor) {
    *file = (struct elf_file){.descriptor = descriptor};
    return read_header(file);
}

enum elf_kind elf_from_memory(struct elf_file *file, const void *bytes, size_t size) {
    *file = (struct elf_file){.descriptor = -1, .bytes = bytes, .size = size};
    return read_header(file);
}

enum elf_search elf_find_segment(const struct elf_file *file, unsigned type, Elf64_Phdr *segment) {
    for (size_t index = 0; index < file->header.e_phnum; index++) {
        if (!read_entry(file, segment, sizeof *segment, file->header.e_phoff, index)) return ELF_CUT_SHORT;
        if (segment->p_type == type) return ELF_FOUND;
    }
    return ELF_ABSENT;
}

static bool read_section(const struct elf_file *file, size_t index, Elf64_Shdr *section) {
    return index < file->header.e_shnum && read_entry(file, section, sizeof *section, file->header.e_shoff, index);
}

// Steps through the sections of a type, starting from *cursor == 0.
static bool next_section(const struct elf_file *file, unsigned type, size_t *cursor, Elf64_Shdr *section) {
    while (read_section(file, (*cursor)++, section))
        if (section->sh_type == type) return true;
    return false;
}

static bool next_symbol_table(const struct elf_file *file, unsigned type, size_t *cursor, Elf64_Shdr *table,
                              Elf64_Shdr *names) {
    while (next_section(file, type, cursor, table))
        if (read_section(file, table->sh_link, names)) return true;
    return false;
}

// The table runs to megabytes, so it is streamed. Its local symbols come first.
static bool find_local_function(const struct elf_file *file, const Elf64_Shdr *table, uint64_t address,
                                Elf64_Sym *found) {
    Elf64_Sym *symbols = allocate(SYMBOLS_PER_READ * sizeof *symbols);
    bool matched = false;
    for (size_t first = 0; first < table->sh_info && !matched; first += SYMBOLS_PER_READ) {
        size_t count = smaller(table->sh_info - first, SYMBOLS_PER_READ), size = count * sizeof *symbols;
        if (elf_read(file, symbols, size, table->sh_offset + first * sizeof *symbols) < size) break;
        for (size_t i = 0; i < count && !matched; i++) {
            matched = symbols[i].st_value == address && ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC;
            if (matched) *found = symbols[i];
        }
    }
    free(symbols);
    return matched;
}

bool elf_local_name_begins(const struct elf_file *file, uint64_t address, const char *prefix) {
    size_t cursor = 0, length = strlen(prefix);
    Elf64_Shdr table, names;
    Elf64_Sym symbol = {0};
    char name[length + 1];
    return next_symbol_table(file, SHT_SYMTAB, &cursor, &table, &names) &&
           find_local_function(file, &table, address, &symbol) &&
           elf_read(file, name, length, names.sh_offset + symbol.st_name) == length &&
           memcmp(name, prefix, length) == 0;
}

static const void *at_offset(const struct elf_file *file, uint64_t offset, uint64_t size, size_t alignment) {
    return offset <= file->size && size <= file->size - offset && offset % alignment == 0 ? file->bytes + offset : NULL;
}

const uint8_t *elf_bytes(const struct elf_file *file, uint64_t address, uint64_t size) {
    for (const Elf64_Phdr *segment = file->segments; segment < file->segments + file->segment_count; segment++) {
        uint64_t offset = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_filesz && size <= segment->p_filesz - offset)
            return at_offset(file, segment->p_offset + offset, size, 1);
    }
    return NULL;
}

static void find_functions(struct elf_file *file, uint64_t header) {
    const uint8_t *bytes = elf_bytes(file, header, 12);
    if (!bytes || (uintptr_t)bytes % 4 || memcmp(bytes, UNWIND_ENCODINGS, 4)) return;
    uint32_t count = ((const uint32_t *)bytes)[2];
    if (!elf_bytes(file, header, 12 + count * sizeof *file->functions)) return;
    file->unwind_header = header;
    file->functions = (const void *)(bytes + 12);
    file->function_count = count;
}

const char *elf_open(struct elf_file *file, const char *path) {
    *file = (struct elf_file){.descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)};
    off_t size = file->descriptor < 0 ? -1 : lseek(file->descriptor, 0, SEEK_END);
    void *bytes = size <= 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (bytes == MAP_FAILED) return "its file cannot be read";
    file->bytes = bytes;
    file->size = size;
    if (read_header(file) != NATIVE_ELF) return "it is no library for this machine";
    const Elf64_Ehdr *header = &file->header;
    file->segments = at_offset(file, header->e_phoff, header->e_phnum * sizeof *file->segments, 8);
    if (!file->segments || !at_offset(file, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr), 8))
        return "its file is cut short";
    file->segment_count = header->e_phnum;
    for (const Elf64_Phdr *segment = file->segments; segment < file->segments + file->segment_count; segment++) {
        file->code = larger_code(file->code, segment);
        if (segment->p_type == PT_GNU_EH_FRAME) find_functions(file, segment->p_vaddr);
    }
    return file->code && file->function_count ? NULL : "it has no unwind table to say where its functions are";
}

void elf_close(struct elf_file *file) {
    if (file->bytes) munmap((void *)file->bytes, file->size);
    if (file->descriptor >= 0) close(file->descriptor);
}

bool elf_function_at(const struct elf_file *file, uint64_t address, struct function *function) {
    if (address - file->code->p_vaddr >= file->code->p_filesz) return false;
    size_t low = 0, high = file->function_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(file->unwind_header + file->functions[middle][0] <= address ? &low : &high) = middle;
    }
    uint64_t start = file->unwind_header + file->functions[low][0],
             place = file->unwind_header + file->functions[low][1];
    int32_t fields[4]; // its own length, its parent, the function's distance from that field, the function's size
    const uint8_t *description = elf_bytes(file, place, sizeof fields);
    if (!description) return false;
    memcpy(fields, description, sizeof fields);
    *function = (struct function){start, (uint32_t)fields[3], low};
    // Where both tables give the same start, the description has the encoding that we took it for.
    return place + 8 + fields[2] == start && address - start < function->size && start >= file->code->p_vaddr &&
           start + function->size <= file->code->p_vaddr + file->code->p_filesz &&
           elf_bytes(file, start, function->size);
}

struct symbol_cursor elf_symbols(const struct elf_file *file, unsigned table) {
    Elf64_Shdr section, strings;
    for (size_t cursor = 0; next_symbol_table(file, table, &cursor, &section, &strings);) {
        const Elf64_Sym *symbols = at_offset(file, section.sh_offset, section.sh_size, 8);
        const char *names = at_offset(file, strings.sh_offset, strings.sh_size, 1);
        if (symbols && names && strings.sh_size && !names[strings.sh_size - 1])
            return (struct symbol_cursor){symbols, symbols + section.sh_size / sizeof *symbols, names, strings.sh_size};
    }
    return (struct symbol_cursor){0};
}

bool elf_next_function(struct symbol_cursor *cursor, const char **name, uint64_t *address) {
    while (cursor->next != cursor->end) {
        const Elf64_Sym *symbol = cursor->next++;
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || !symbol->st_shndx || symbol->st_name >= cursor->names_size)
            continue;
        *name = cursor->names + symbol->st_name;
        *address = symbol->st_value;
        return true;
    }
    return false;
}

uint64_t elf_import_slot(const struct elf_file *file, const char *name) {
    struct symbol_cursor symbols = elf_symbols(file, SHT_DYNSYM);
    size_t index = 0, count = symbols.next ? symbols.end - symbols.next : 0;
    for (const Elf64_Sym *symbol = symbols.next; index < count; index++, symbol++)
        if (!symbol->st_shndx && symbol->st_name < symbols.names_size && !strcmp(symbols.names + symbol->st_name, name))
            break;
    Elf64_Shdr section;
    for (size_t cursor = 0; index < count && next_section(file, SHT_RELA, &cursor, &section);) {
        const Elf64_Rela *entries = at_offset(file, section.sh_offset, section.sh_size, 8);
        for (size_t i = 0; entries && i < section.sh_size / sizeof *entries; i++)
            if (ELF64_R_SYM(entries[i].r_info) == index) return entries[i].r_offset;
    }
    return 0;
}
