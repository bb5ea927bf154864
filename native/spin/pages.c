#include "spin/pages.h"
#include "spin/assembler.h"
#include "spin/sleepers.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ATTEMPTS_TO_RESTORE = 500 };
enum version { REDIRECTED, HELD, ORIGINAL, VERSIONS };
enum { JOINED_GAP = 64 * 1024 }; // fewer mappings, at no cost: the pages between stay the file's

// A stretch of pages with jumps in it, in the file's addresses.
struct run {
    uint64_t start, end;
    size_t first_jump, end_jump;
};

struct drafts {
    struct waits *waits;
    const struct jumps *jumps, *kept;
    uintptr_t base;
    uint64_t start, end;
    uint8_t *pages[VERSIONS]; // each maps the file from `start` to `end`
    uint64_t moved[VERSIONS]; // up to here a draft has gone, and its addresses may be somebody else's
};

static uint64_t page_of(uint64_t address) { return address & -(uint64_t)getpagesize(); }

static uint64_t page_after(const struct jump *jump) { return page_of(jump->address + JUMP_BYTES - 1) + getpagesize(); }

// Starts from zeroes.
static bool next_run(const struct jumps *jumps, struct run *run) {
    if ((run->first_jump = run->end_jump) == jumps->count) return false;
    run->start = run->end = page_of(jumps->list[run->first_jump].address);
    while (run->end_jump < jumps->count && jumps->list[run->end_jump].address < run->end + JOINED_GAP)
        run->end = page_after(&jumps->list[run->end_jump++]);
    return true;
}

// Steps through the parts of the kept jumps that lie in a run, starting from *cursor == 0.
static bool next_kept(const struct drafts *drafts, struct run run, size_t *cursor, struct run *part) {
    while (*cursor < drafts->kept->count) {
        uint64_t address = drafts->kept->list[(*cursor)++].address;
        part->start = address < run.start ? run.start : address;
        part->end = smaller(address + JUMP_BYTES, run.end);
        if (part->start < part->end) return true;
    }
    return false;
}

// The loader guards a library's branches where the library and the processor can, and our pages keep that.
static int code_protection(const struct elf_file *file) {
    int protection = PROT_READ | PROT_EXEC;
#if defined(__aarch64__)
    enum { PROPERTIES = 0x6474e553, HAS_GUARDS = 1 << 17, GUARDED = 0x10 };
    for (const Elf64_Phdr *segment = file->segments; segment < file->segments + file->segment_count; segment++) {
        uint32_t note[7]; // its header and name, then the first property's kind, size and bits
        const uint8_t *bytes = segment->p_type == PROPERTIES ? elf_bytes(file, segment->p_vaddr, sizeof note) : NULL;
        if (bytes && memcpy(note, bytes, sizeof note) && note[4] == 0xc0000000 && note[6] & 1)
            protection |= getauxval(AT_HWCAP2) & HAS_GUARDS ? GUARDED : 0;
    }
#endif
    (void)file;
    return protection;
}

static bool draft_run(struct drafts *drafts, enum version version, struct run run) {
    struct waits *waits = drafts->waits;
    uint8_t *pages = drafts->pages[version] + (run.start - drafts->start);
    size_t size = run.end - run.start;
    if (mprotect(pages, size, PROT_READ | PROT_WRITE)) return false;
    struct run part;
    for (size_t cursor = 0; next_kept(drafts, run, &cursor, &part);) {
        char *place = (char *)pages + (part.start - run.start);
        memcpy(place, (void *)(drafts->base + part.start), part.end - part.start);
        __builtin___clear_cache(place, place + (part.end - part.start));
    }
    for (size_t i = run.first_jump; i < run.end_jump && version != ORIGINAL; i++) {
        const struct jump *jump = &drafts->jumps->list[i];
        uint8_t *place = pages + (jump->address - run.start);
        struct assembler code = {place, drafts->base + run.start - (uintptr_t)pages};
        version == HELD ? emit_hold(&code) : emit_jump(&code, jump->stub);
        __builtin___clear_cache((char *)place, (char *)code.at);
    }
    return mprotect(pages, size, code_protection(&waits->file)) == 0;
}

static bool make_draft(struct drafts *drafts, enum version version) {
    const struct elf_file *file = &drafts->waits->file;
    off_t offset = drafts->start - file->code->p_vaddr + file->code->p_offset;
    uint8_t *pages = mmap(NULL, drafts->end - drafts->start, PROT_READ, MAP_PRIVATE, file->descriptor, offset);
    bool is_made = pages != MAP_FAILED && (drafts->pages[version] = pages);
    drafts->moved[version] = drafts->start;
    for (struct run run = {0}; is_made && next_run(drafts->jumps, &run);) is_made = draft_run(drafts, version, run);
    return is_made || refuse(drafts->waits, "the system forbids changing its code (%s)", strerror(errno));
}

static void drop_draft(struct drafts *drafts, enum version version, uint64_t end) {
    uint64_t start = drafts->moved[version];
    if (drafts->pages[version] && start < end) munmap(drafts->pages[version] + (start - drafts->start), end - start);
    drafts->moved[version] = end;
}

static bool move_run(struct drafts *drafts, enum version version, struct run run) {
    size_t size = run.end - run.start;
    void *pages = drafts->pages[version] + (run.start - drafts->start), *place = (void *)(drafts->base + run.start);
    for (int attempt = 1; mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED; attempt++) {
        if (version != ORIGINAL) return refuse(drafts->waits, "its pages cannot be replaced (%s)", strerror(errno));
        // The pages in place may hold every thread that arrives.
        if (attempt == ATTEMPTS_TO_RESTORE) fatal("cannot restore a library's code: %s", strerror(errno));
        usleep(10 * 1000);
    }
    drafts->moved[version] = run.end;
    return true;
}

static bool move_in(struct drafts *drafts, enum version version) {
    for (struct run run = {0}; next_run(drafts->jumps, &run);) {
        drop_draft(drafts, version, run.start);
        if (!move_run(drafts, version, run)) return false;
    }
    return true;
}

static bool is_as_in_file(const struct drafts *drafts, uint64_t start, uint64_t end) {
    const struct elf_file *file = &drafts->waits->file;
    const uint8_t *bytes = file->bytes + (start - file->code->p_vaddr + file->code->p_offset);
    return memcmp((void *)(drafts->base + start), bytes, end - start) == 0;
}

static bool matches_file(const struct drafts *drafts, const struct image *image) {
    const struct elf_file *file = &drafts->waits->file;
    if (!image->code || memcmp(image->code, file->code, sizeof *file->code)) return false;
    for (struct run run = {0}; next_run(drafts->jumps, &run);) {
        uint64_t offset = run.start - file->code->p_vaddr + file->code->p_offset;
        if (offset > file->size || run.end - run.start > file->size - offset) return false;
        // The advice makes the run a mapping of its own, so that reading it brings in no neighbours.
        madvise((void *)(drafts->base + run.start), run.end - run.start, MADV_RANDOM);
        struct run part;
        uint64_t checked = run.start;
        for (size_t cursor = 0; next_kept(drafts, run, &cursor, &part); checked = part.end)
            if (!is_as_in_file(drafts, checked, part.start)) return false;
        if (!is_as_in_file(drafts, checked, run.end)) return false;
    }
    return true;
}

// A thread that sleeps in the kernel is in no spin loop, but may wake. So each jump's entrance is closed first, by a
// change to that one instruction, and every thread is seen once more. None can then be where a jump will go.
static bool clear_the_way(struct drafts *drafts) {
    const struct jumps *jumps = drafts->jumps;
    bool are_loops = jumps == &drafts->waits->loop_jumps;
    if (!make_draft(drafts, ORIGINAL)) return false;
    if (!are_loops && JUMP_BYTES == HOLD_BYTES) return true;
    if (!make_draft(drafts, HELD)) return false;
    if (!are_loops || others_are_seen_asleep(jumps, drafts->base, LONG_PATIENCE_NS)) {
        if (move_in(drafts, HELD) && (are_loops ? others_are_seen_asleep(jumps, drafts->base, SHORT_PATIENCE_NS)
                                                : others_have_moved_on(jumps, drafts->base)))
            return true;
        move_in(drafts, ORIGINAL);
    }
    return refuse(drafts->waits, "another thread was running, and could have been in its code");
}

bool apply_patch(struct patch *patch, struct waits *waits, const struct image *image) {
    const struct jumps *jumps = patch->jumps;
    struct drafts drafts = {waits,
                            jumps,
                            patch->kept,
                            image->base,
                            page_of(jumps->list[0].address),
                            .end = page_after(&jumps->list[jumps->count - 1])};
    patch->is_touched = (matches_file(&drafts, image) || refuse(waits, "its code in memory differs from its file")) &&
                        make_draft(&drafts, REDIRECTED) && (!patch->has_started || clear_the_way(&drafts));
    bool is_done = patch->is_touched && move_in(&drafts, REDIRECTED);
    if (patch->is_touched && !is_done && patch->has_started) move_in(&drafts, ORIGINAL);
    for (enum version version = 0; version < VERSIONS; version++) drop_draft(&drafts, version, drafts.end);
    return is_done;
}
