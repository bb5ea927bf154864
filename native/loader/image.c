#include "loader/image.h"

#include <string.h>

#define VERSION_INDEX 0x7fff
#define VERSION_HIDDEN 0x8000

// The loader relocates some entries of the dynamic section in place, and leaves others as offsets.
static const void *address_in(const struct image *image, const Elf64_Dyn *entry) {
    uintptr_t value = entry->d_un.d_ptr;
    return (const void *)(value >= image->start && value < image->end ? value : value + image->base);
}

static void read_segments(struct image *image, const struct dl_phdr_info *info) {
    image->start = UINTPTR_MAX;
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        uintptr_t start = image->base + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD) {
            if (start < image->start) image->start = start;
            if (end > image->end) image->end = end;
            image->code = larger_code(image->code, segment);
        } else if (segment->p_type == PT_DYNAMIC) {
            image->dynamic = (const Elf64_Dyn *)start;
        } else if (segment->p_type == PT_GNU_RELRO) {
            image->relro_start = start;
            image->relro_end = end;
        }
    }
}

bool image_open(struct image *image, const struct dl_phdr_info *info) {
    *image = (struct image){.path = info->dlpi_name ? info->dlpi_name : "",
                            .base = info->dlpi_addr,
                            .segments = info->dlpi_phdr,
                            .segment_count = info->dlpi_phnum};
    read_segments(image, info);
    size_t relative_count = 0, soname = 0;
    for (const Elf64_Dyn *entry = image->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        switch (entry->d_tag) {
        // clang-format off
        case DT_STRTAB: image->strings = address_in(image, entry); break;
        case DT_SYMTAB: image->symbols = address_in(image, entry); break;
        case DT_GNU_HASH: image->gnu_hash = address_in(image, entry); break;
        case DT_HASH: image->sysv_hash = address_in(image, entry); break;
        case DT_VERSYM: image->symbol_versions = address_in(image, entry); break;
        case DT_VERNEED: image->needed_versions = address_in(image, entry); break;
        case DT_VERDEF: image->defined_versions = address_in(image, entry); break;
        case DT_RELA: image->relocations[0].first = address_in(image, entry); break;
        case DT_RELASZ: image->relocations[0].count = entry->d_un.d_val / sizeof(Elf64_Rela); break;
        case DT_JMPREL: image->relocations[1].first = address_in(image, entry); break;
        case DT_PLTRELSZ: image->relocations[1].count = entry->d_un.d_val / sizeof(Elf64_Rela); break;
        case DT_RELACOUNT: relative_count = entry->d_un.d_val; break;
        case DT_SONAME: soname = entry->d_un.d_val; break;
            // clang-format on
        }
    }
    // Relative relocations come first, name no symbol, and are most of a large library's.
    if (relative_count && relative_count <= image->relocations[0].count) {
        image->relocations[0].first += relative_count;
        image->relocations[0].count -= relative_count;
    }
    if (!image->strings || !image->symbols) return false;
    if (soname) image->soname = image->strings + soname;
    return true;
}

const char *image_file_name(const struct image *image) {
    const char *slash = strrchr(image->path, '/');
    return slash ? slash + 1 : image->path;
}

#define FOLLOW(pointer, offset) ((const void *)((const char *)(pointer) + (offset)))

static const char *defined_version(const struct image *image, unsigned index) {
    for (const Elf64_Verdef *version = image->defined_versions; version;
         version = version->vd_next ? FOLLOW(version, version->vd_next) : NULL) {
        const Elf64_Verdaux *name = FOLLOW(version, version->vd_aux);
        if (version->vd_ndx == index && !(version->vd_flags & VER_FLG_BASE)) return image->strings + name->vda_name;
    }
    return NULL;
}

static const Elf64_Sym *definition_at(const struct image *image, uint32_t index, const char *name,
                                      const char *version) {
    const Elf64_Sym *symbol = &image->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || strcmp(image->strings + symbol->st_name, name)) return NULL;
    if (image->symbol_versions) {
        unsigned entry = image->symbol_versions[index];
        const char *found = version ? defined_version(image, entry & VERSION_INDEX) : NULL;
        if (found ? strcmp(found, version) != 0 : (entry & VERSION_HIDDEN) != 0) return NULL;
    }
    return symbol;
}

static const Elf64_Sym *find_by_gnu_hash(const struct image *image, const char *name, const char *version) {
    uint32_t bucket_count = image->gnu_hash[0], first_hashed = image->gnu_hash[1], hash = 5381;
    const uint32_t *buckets = image->gnu_hash + 4 + 2 * image->gnu_hash[2], *chains = buckets + bucket_count;
    for (const unsigned char *letter = (const unsigned char *)name; *letter; letter++) hash = hash * 33 + *letter;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        uint32_t link = chains[index - first_hashed];
        const Elf64_Sym *symbol = (link | 1) == (hash | 1) ? definition_at(image, index, name, version) : NULL;
        if (symbol || link & 1) return symbol;
    }
    return NULL;
}

const Elf64_Sym *image_find_symbol(const struct image *image, const char *name, const char *version) {
    if (image->gnu_hash) return find_by_gnu_hash(image, name, version);
    // Objects with only the old hash table are too rare to deserve its function; it does give the symbol count.
    for (uint32_t index = 1; image->sysv_hash && index < image->sysv_hash[1]; index++) {
        const Elf64_Sym *symbol = definition_at(image, index, name, version);
        if (symbol) return symbol;
    }
    return NULL;
}

void *image_find(const struct image *image, const char *name, const char *version) {
    const Elf64_Sym *symbol = image_find_symbol(image, name, version);
    return symbol ? (void *)(image->base + symbol->st_value) : NULL;
}

static inline bool next_reference(const struct image *image, size_t *cursor, struct import *import, bool only_imports) {
    size_t data_count = image->relocations[0].count, total = data_count + image->relocations[1].count;
    while (*cursor < total) {
        size_t at = (*cursor)++;
        const Elf64_Rela *relocation =
            at < data_count ? &image->relocations[0].first[at] : &image->relocations[1].first[at - data_count];
        const Elf64_Sym *symbol = &image->symbols[ELF64_R_SYM(relocation->r_info)];
        if ((only_imports && symbol->st_shndx != SHN_UNDEF) || !symbol->st_name) continue;
        *import =
            (struct import){image->strings + symbol->st_name, symbol, (void **)(image->base + relocation->r_offset),
                            ELF64_ST_BIND(symbol->st_info) == STB_WEAK, at >= data_count};
        return true;
    }
    return false;
}

bool image_next_import(const struct image *image, size_t *cursor, struct import *import) {
    return next_reference(image, cursor, import, true);
}

bool image_imports(const struct image *image, const char *name) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);)
        if (strcmp(import.name, name) == 0) return true;
    return false;
}

bool image_next_reference(const struct image *image, size_t *cursor, struct import *import) {
    return next_reference(image, cursor, import, false);
}

const char *image_import_version(const struct image *image, const struct import *import) {
    if (!image->symbol_versions) return NULL;
    unsigned index = image->symbol_versions[import->symbol - image->symbols] & VERSION_INDEX;
    for (const Elf64_Verneed *file = image->needed_versions; file;
         file = file->vn_next ? FOLLOW(file, file->vn_next) : NULL)
        for (const Elf64_Vernaux *version = FOLLOW(file, file->vn_aux); version;
             version = version->vna_next ? FOLLOW(version, version->vna_next) : NULL)
            if ((version->vna_other & VERSION_INDEX) == index) return image->strings + version->vna_name;
    return NULL;
}

const char *image_next_dependency(const struct image *image, size_t *cursor) {
    while (image->dynamic[*cursor].d_tag != DT_NULL) {
        const Elf64_Dyn *entry = &image->dynamic[(*cursor)++];
        if (entry->d_tag == DT_NEEDED) return image->strings + entry->d_un.d_val;
    }
    return NULL;
}

bool image_answers_to(const struct image *image, const char *dependency) {
    return (image->soname && strcmp(image->soname, dependency) == 0) ||
           strcmp(strchr(dependency, '/') ? image->path : image_file_name(image), dependency) == 0;
}
