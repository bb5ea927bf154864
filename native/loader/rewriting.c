#include "base/tables.h"
#include "loader/image.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RELAY_BYTES 24

bool image_is_closed(const struct image *image) {
    static const char *const prefixes[] = {CLOSED_PREFIXES};
    // By its own name first, since libiomp5.so is often a link to LLVM's library.
    const char *name = image->soname ? image->soname : image_file_name(image);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) return true;
    return strstr(image->path, CLOSED_FOLDER);
}

static uintptr_t page_of(uintptr_t address) { return address & -(uintptr_t)getpagesize(); }

// What the loader left on this page, or -1 if it is none of the image's.
static int protection_at(const struct image *image, uintptr_t page) {
    // The loader protects only whole pages.
    if (page >= page_of(image->relro_start) && page < page_of(image->relro_end)) return PROT_READ;
    int protection = -1;
    for (const Elf64_Phdr *segment = image->segments; segment < image->segments + image->segment_count; segment++) {
        uintptr_t start = image->base + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || page < page_of(start) || page >= start + segment->p_memsz) continue;
        protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

// Code stays executable throughout: other threads may be in it, and some systems would not let it become so again.
static bool set_writable(const struct image *image, const void *first, const void *last, bool is_writable) {
    for (uintptr_t page = page_of((uintptr_t)first), end; page <= (uintptr_t)last; page = end) {
        int protection = protection_at(image, page);
        for (end = page + getpagesize(); end <= (uintptr_t)last && protection_at(image, end) == protection;)
            end += getpagesize();
        if (protection < 0) return false;
        if (protection & PROT_WRITE) continue;
        if (mprotect((void *)page, end - page, protection | (is_writable ? PROT_WRITE : 0))) return false;
    }
    return true;
}

bool image_rewrite_slot(const struct image *image, void **slot, void *function) {
    if ((uintptr_t)slot % sizeof *slot) return false;
    if (*slot == function) return true;
    if (image_is_closed(image) || !set_writable(image, slot, slot, true)) return false;
    __atomic_store_n(slot, function, __ATOMIC_SEQ_CST);
    set_writable(image, slot, slot, false);
    return true;
}

void image_rewrite_import(const struct image *image, const char *name, void *function) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);)
        if (strcmp(import.name, name) == 0) image_rewrite_slot(image, import.slot, function);
}

// ThreadSanitizer takes code segments for constant, and crashes on a write that it sees.
__attribute__((no_sanitize("thread", "undefined"), noinline)) static void write_word(void *to, uint64_t word) {
    *(volatile uint64_t *)to = word;
}

static void write_relay(uint8_t *relay, void *function) {
#if defined(__x86_64__)
    static const uint8_t code[16] = {0xf3, 0x0f, 0x1e, 0xfa, 0xff, 0x25, 6}; // endbr64; jmp *6(%rip)
#else
    static const uint32_t code[4] = {0xd503245f, 0x58000070, 0xd61f0200}; // bti c; ldr x16, .+12; br x16
#endif
    uint64_t words[RELAY_BYTES / 8] = {[2] = (uintptr_t)function};
    memcpy(words, code, sizeof code);
    for (size_t i = 0; i < COUNT_OF(words); i++) write_word(relay + 8 * i, words[i]);
    __builtin___clear_cache((char *)relay, (char *)relay + RELAY_BYTES);
}

// The unused end of the last page of code. Its length is 0 if it cannot be written.
struct room {
    uint8_t *next, *end;
};

static struct room open_room(const struct image *image) {
    uintptr_t code_end = image->code ? image->base + image->code->p_vaddr + image->code->p_memsz : 0;
    uintptr_t start = (code_end + 7) & -8, end = page_of(code_end - 1) + getpagesize();
    for (const Elf64_Phdr *segment = image->segments; segment < image->segments + image->segment_count; segment++) {
        uintptr_t other = image->base + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && other >= code_end && other < end) return (struct room){0};
    }
    bool is_open = code_end && start < end && set_writable(image, (void *)start, (void *)start, true);
    return is_open ? (struct room){(uint8_t *)start, (uint8_t *)end} : (struct room){0};
}

// Probes pass what dlsym gives them to dladdr, to learn which runtime is loaded. mkl-service exits on the wrong answer.
// So these names lead to a relay inside the image.
static const char *const probed_names[] = {"omp_get_num_threads", "omp_get_thread_num", "omp_in_parallel",
                                           "GOMP_parallel",       "GOMP_barrier",       "__kmpc_fork_call"};

#if defined(__x86_64__)
#define PATCH_OFFSET(entry) (memcmp(entry, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4)
// Only a `mov offset(%rip), %rax` is moved.
static bool move_instruction(const uint8_t *from, uint8_t *to, const uint8_t *relay, uint8_t *code, uint64_t *patch) {
    if (memcmp(from, "\x48\x8b\x05", 3) || (uintptr_t)from % 64 > 56) return false;
    int32_t offset, back = from + 7 - (to + 16), onward = relay - (from + 5);
    memcpy(&offset, from + 3, 4);
    offset += from - (to + 4);
    memcpy(code, "\xf3\x0f\x1e\xfa\x48\x8b\x05....\xe9", 12);
    memcpy(code + 7, &offset, 4);
    memcpy(code + 12, &back, 4);
    *patch = (uint64_t)from[7] << 56 | (uint64_t)(uint32_t)onward << 8 | 0xe9;
    return true;
}
#else
#define PATCH_OFFSET(entry) (*(const uint32_t *)(entry) == 0xd503245f ? 4 : 0)
static uint32_t branch(const uint8_t *from, const uint8_t *to) { return 0x14000000 | ((to - from) / 4 & 0x3ffffff); }

// Only an `adrp` is moved.
static bool move_instruction(const uint8_t *from, uint8_t *to, const uint8_t *relay, uint8_t *code, uint64_t *patch) {
    uint32_t first = *(const uint32_t *)from;
    if ((first & 0x9f000000) != 0x90000000) return false;
    uint32_t pages =
        ((first >> 5 & 0x7ffff) << 2 | (first >> 29 & 3)) + ((uintptr_t)from >> 12) - ((uintptr_t)(to + 4) >> 12);
    uint32_t moved[] = {0xd503245f, (first & 0x9f00001f) | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5,
                        branch(to + 8, from + 4)};
    memcpy(code, moved, sizeof moved);
    *patch = (uint64_t)((const uint32_t *)from)[1] << 32 | branch(from, relay);
    return true;
}
#endif

// One instruction is replaced in one store, so a thread that is running the function meets either.
static void lead_code_to(const struct image *image, uint8_t *entry, const uint8_t *relay, uint8_t *spare,
                         void **original) {
    uint8_t *place = entry + PATCH_OFFSET(entry);
    uint64_t code[RELAY_BYTES / 8] = {0}, patch;
    if (!move_instruction(place, spare, relay, (uint8_t *)code, &patch)) return;
    for (size_t i = 0; i < COUNT_OF(code); i++) write_word(spare + 8 * i, code[i]);
    __builtin___clear_cache((char *)spare, (char *)spare + RELAY_BYTES);
    if (!set_writable(image, place, place + 7, true)) return;
    __atomic_store_n(original, spare, __ATOMIC_SEQ_CST);
    write_word(place, patch);
    __builtin___clear_cache((char *)place, (char *)place + 8);
}

static void *through_relay(const struct image *image, const struct export *export, void *entry, struct room room) {
    size_t places = (room.end - room.next) / RELAY_BYTES;
    for (size_t i = 0; i < smaller(COUNT_OF(probed_names), places); i++) {
        if (strcmp(export->name, probed_names[i])) continue;
        uint8_t *relay = room.next + i * RELAY_BYTES;
        write_relay(relay, export->function);
        if (export->original && COUNT_OF(probed_names) + i < places && entry != relay)
            lead_code_to(image, entry, relay, relay + COUNT_OF(probed_names) * RELAY_BYTES, export->original);
        return relay;
    }
    return export->function;
}

bool image_redirect_exports(const struct image *image, const struct export *exports, size_t count) {
    const Elf64_Sym *first = NULL, *last = NULL;
    for (const struct export *export = exports; export < exports + count; export ++) {
        const Elf64_Sym *symbol = image_find_symbol(image, export->name, export->version);
        if (symbol && (!first || symbol < first)) first = symbol;
        if (symbol > last) last = symbol;
    }
    if (!first) return true;
    if (image_is_closed(image)) return false;
    if (!set_writable(image, first, &last->st_size, true)) {
        set_writable(image, first, &last->st_size, false);
        return false;
    }
    struct room room = open_room(image);
    for (const struct export *export = exports; export < exports + count; export ++) {
        Elf64_Sym *symbol = (Elf64_Sym *)image_find_symbol(image, export->name, export->version);
        if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
        void *function = through_relay(image, export, (void *)(image->base + symbol->st_value), room);
        write_word(&symbol->st_value, (uintptr_t)function - image->base);
    }
    // Only now, since one page may hold symbols, code and relays.
    if (room.next) set_writable(image, (void *)(image->base + image->code->p_vaddr), room.next, false);
    set_writable(image, first, &last->st_size, false);
    return true;
}
