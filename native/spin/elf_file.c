#include "spin/elf_file.h"
#include "loader/image.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OUR_MACHINE EM_X86_64
#else
#define OUR_MACHINE EM_AARCH64
#endif

// Version 1, with 32-bit entries that count from the header: what every linker writes.
#define UNWIND_ENCODINGS "\x01\x1b\x03\x3b"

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
    const Elf64_Ehdr *header = at_offset(file, 0, sizeof *header, 8);
    if (!header || memcmp(header->e_ident, ELFMAG "\2", SELFMAG + 1) || header->e_machine != OUR_MACHINE)
        return "it is no library for this machine";
    file->segments = at_offset(file, header->e_phoff, header->e_phnum * sizeof *file->segments, 8);
    file->sections = at_offset(file, header->e_shoff, header->e_shnum * sizeof *file->sections, 8);
    if (!file->segments || !file->sections) return "its file is cut short";
    file->segment_count = header->e_phnum;
    file->section_count = header->e_shnum;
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
    for (const Elf64_Shdr *section = file->sections; section < file->sections + file->section_count; section++) {
        if (section->sh_type != table || section->sh_link >= file->section_count) continue;
        const Elf64_Shdr *strings = &file->sections[section->sh_link];
        const Elf64_Sym *symbols = at_offset(file, section->sh_offset, section->sh_size, 8);
        const char *names = at_offset(file, strings->sh_offset, strings->sh_size, 1);
        if (symbols && names && strings->sh_size && !names[strings->sh_size - 1])
            return (struct symbol_cursor){symbols, symbols + section->sh_size / sizeof *symbols, names,
                                          strings->sh_size};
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
    for (size_t number = 0; index < count && number < file->section_count; number++) {
        const Elf64_Shdr *section = &file->sections[number];
        const Elf64_Rela *entries = at_offset(file, section->sh_offset, section->sh_size, 8);
        for (size_t i = 0; section->sh_type == SHT_RELA && entries && i < section->sh_size / sizeof *entries; i++)
            if (ELF64_R_SYM(entries[i].r_info) == index) return entries[i].r_offset;
    }
    return 0;
}
