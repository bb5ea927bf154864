#include "loader/image.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RELAY_BYTES 24

bool image_is_intels(const struct image *image) {
    // Open builds of TBB and MPI have the same names as Intel's. _mklinit is mkl-service's probe.
    static const char *const prefixes[] = {
        "libmkl",   "_mklinit", "libiomp", "libipp",      "libonedal",  "libtbb",      "libimf", "libsvml",
        "libintlc", "libirc",   "libirng", "libifcore",   "libifport",  "libsycl",     "libur_", "libumf",
        "libtcm",   "libccl",   "libmpi.", "libintelocl", "libimalloc", "libomptarget"};
    // By its own name first, since libiomp5.so is often a link to LLVM's library.
    const char *name = image->soname ? image->soname : image_file_name(image);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) return true;
    return strstr(image->path, "/intel/oneapi/");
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
    for (uintptr_t page = page_of((uintptr_t)first); page <= (uintptr_t)last; page += getpagesize()) {
        int protection = protection_at(image, page);
        if (protection < 0) return false;
        if (protection & PROT_WRITE) continue;
        if (mprotect((void *)page, getpagesize(), protection | (is_writable ? PROT_WRITE : 0))) return false;
    }
    return true;
}

bool image_rewrite_slot(const struct image *image, void **slot, void *function) {
    if ((uintptr_t)slot % sizeof *slot) return false;
    if (*slot == function) return true;
    if (image_is_intels(image) || !set_writable(image, slot, slot, true)) return false;
    __atomic_store_n(slot, function, __ATOMIC_SEQ_CST);
    set_writable(image, slot, slot, false);
    return true;
}

// ThreadSanitizer takes code segments for constant, and crashes on a write that it sees.
__attribute__((no_sanitize("thread"), noinline)) static void write_word(void *to, uint64_t word) {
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

static void *through_relay(const struct export *export, struct room room) {
    for (size_t i = 0; i < COUNT_OF(probed_names) && (i + 1) * RELAY_BYTES <= (size_t)(room.end - room.next); i++) {
        if (strcmp(export->name, probed_names[i])) continue;
        write_relay(room.next + i * RELAY_BYTES, export->function);
        return room.next + i * RELAY_BYTES;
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
    if (image_is_intels(image)) return false;
    if (!set_writable(image, first, &last->st_size, true)) {
        set_writable(image, first, &last->st_size, false);
        return false;
    }
    struct room room = open_room(image);
    for (const struct export *export = exports; export < exports + count; export ++) {
        Elf64_Sym *symbol = (Elf64_Sym *)image_find_symbol(image, export->name, export->version);
        if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
        void *function = through_relay(export, room);
        write_word(&symbol->st_value, (uintptr_t)function - image->base);
    }
    if (room.next) set_writable(image, room.next, room.next, false);
    set_writable(image, first, &last->st_size, false);
    return true;
}
