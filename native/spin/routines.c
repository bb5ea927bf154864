#include "spin/routines.h"
#include "spin/assembler.h"
#include "spin/gate.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MOST_ROOTS = 1024,
    MOST_FUNCTIONS = 1 << 20,
    MOST_LEADS = 64,
    MOST_DEPTH = 4,
    SCANNED_AT_ONCE = 1 << 20,
    SAME_SOURCE_FILE = 4, // how many functions away a static one can be
};
enum outcome { UNSEEN, NO_WAIT, HAS_WAIT };

// Mapped rather than allocated: it is used sparsely, and freeing a large block would retune the program's malloc.
struct workspace {
    struct spin_loop loops[MOST_LOOPS];
    struct entry_point entries[MOST_ROOTS];
    struct jump loop_jumps[MOST_LOOPS], entry_jumps[MOST_ROOTS];
    struct root {
        const char *name;
        uint64_t address;
        const struct routine *routine;
    } roots[MOST_ROOTS];
    size_t root_count;
    uint64_t yield_slot;
    struct listing listing;
    uint8_t outcomes[MOST_FUNCTIONS];
};

bool refuse(struct waits *waits, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!waits->refusal[0]) vsnprintf(waits->refusal, sizeof waits->refusal, format, arguments);
    va_end(arguments);
    return false;
}

static const struct routine *routine_named(const struct description *description, const char *name) {
    if (description->may_match && !description->may_match(name)) return NULL;
    for (const struct routine *routine = description->routines; routine->pattern; routine++)
        if (fnmatch(routine->pattern, name, 0) == 0) return routine;
    return NULL;
}

static bool has_root(const struct workspace *space, const char *name) {
    for (size_t i = 0; i < space->root_count; i++)
        if (strcmp(space->roots[i].name, name) == 0) return true;
    return false;
}

static bool find_roots(struct workspace *space, const struct waits *waits, unsigned table) {
    struct symbol_cursor cursor = elf_symbols(&waits->file, table);
    struct root root;
    space->root_count = 0;
    while (space->root_count < MOST_ROOTS && elf_next_function(&cursor, &root.name, &root.address))
        if ((root.routine = routine_named(waits->description, root.name))) space->roots[space->root_count++] = root;
    return has_root(space, waits->description->key_routine) && space->root_count < MOST_ROOTS;
}

// The static functions that the listed one calls or takes the address of, and any that it ends in.
static size_t find_leads(const struct listing *listing, const struct elf_file *file, struct function *leads) {
    size_t count = 0, own = listing->function.number;
    for (size_t i = 0; i < listing->count && count < MOST_LEADS; i++) {
        uint64_t target = listing->instructions[i].target;
        struct function *lead = &leads[count];
        if (!target || target - listing->function.address < listing->function.size) continue;
        if (!elf_function_at(file, target, lead) || lead->address != target) continue;
        bool is_near = lead->number + SAME_SOURCE_FILE >= own && lead->number <= own + SAME_SOURCE_FILE;
        count += is_near || listing->instructions[i].kind == JUMPS;
    }
    return count;
}

static size_t find_neighbours(struct function function, const struct elf_file *file, struct function *leads) {
    size_t count = 0, own = function.number, end = smaller(own + SAME_SOURCE_FILE + 1, file->function_count);
    for (size_t number = own - smaller(own, SAME_SOURCE_FILE); number < end; number++)
        count +=
            number != own && elf_function_at(file, file->unwind_header + file->functions[number][0], &leads[count]);
    return count;
}

static bool is_root(const struct workspace *space, uint64_t address) {
    for (size_t i = 0; i < space->root_count; i++)
        if (space->roots[i].address == address) return true;
    return false;
}

// How many waits the listed function has.
static size_t add_loops(struct waits *waits, struct listing *listing, unsigned forms) {
    size_t room = MOST_LOOPS - waits->count;
    size_t found = find_spin_loops(listing, &waits->file, forms, waits->loops + waits->count, room);
    if (found > room) return refuse(waits, "it has more than %d waits", MOST_LOOPS);
    waits->count += found;
    return found;
}

// Whether there is a wait in this function, or in one that it leads to. A root is listed already.
static bool examine(struct waits *waits, struct workspace *space, const struct root *root, struct function function,
                    int depth) {
    uint8_t *outcome = &space->outcomes[function.number];
    if (*outcome != UNSEEN || depth > MOST_DEPTH) return *outcome == HAS_WAIT;
    *outcome = NO_WAIT;
    if (depth && !list_function(&space->listing, &waits->file, function, space->yield_slot)) return false;
    size_t found = add_loops(waits, &space->listing, depth ? 0 : root->routine->forms);
    struct function leads[MOST_LEADS + 2 * SAME_SOURCE_FILE];
    size_t count = find_leads(&space->listing, &waits->file, leads);
    if (!depth && root->routine->dispatches) count += find_neighbours(function, &waits->file, leads + count);
    while (count--)
        if (!is_root(space, leads[count].address)) found += examine(waits, space, root, leads[count], depth + 1);
    *outcome = found ? HAS_WAIT : NO_WAIT;
    return found;
}

// Few are out of order, since the roots come sorted.
#define SORT_BY_ADDRESS(items, count)                                                                                  \
    for (size_t i = 1; i < (count); i++) {                                                                             \
        __typeof__(*(items)) item = (items)[i];                                                                        \
        size_t place = i;                                                                                              \
        for (; place && (items)[place - 1].address > item.address; place--) (items)[place] = (items)[place - 1];       \
        (items)[place] = item;                                                                                         \
    }

static bool examine_root(struct waits *waits, struct workspace *space, const struct root *root) {
    struct function function;
    if (!elf_function_at(&waits->file, root->address, &function) || function.address != root->address) return false;
    unsigned role = root->routine->role;
    bool is_listed = list_function(&space->listing, &waits->file, function, space->yield_slot);
    bool is_alias = root > space->roots && root[-1].address == root->address;
    if (role && !is_alias) {
        struct entry_point *entry = &waits->entries[waits->entry_count++];
        *entry = (struct entry_point){.function = function, .role = role};
        plan_entry(entry, &waits->file, is_listed ? &space->listing : NULL);
        if (has_detour(entry))
            waits->entry_jumps.list[waits->entry_jumps.count++].address = function.address + entry->skipped;
    }
    return is_listed && root->routine->need != NEVER_WAITS && examine(waits, space, root, function, 0);
}

static void examine_roots(struct waits *waits, struct workspace *space) {
    const char *pool_routine = waits->description->pool_routine;
    bool has_own_pool = waits->has_own_pool = pool_routine && has_root(space, pool_routine);
    SORT_BY_ADDRESS(space->roots, space->root_count)
    for (const struct root *root = space->roots; root < space->roots + space->root_count; root++) {
        bool is_needed = root->routine->need == WAITS || (root->routine->need == WAITS_IN_OWN_POOL && has_own_pool);
        if (!examine_root(waits, space, root) && is_needed)
            refuse(waits, "no loop in %s could be proved to be its wait", root->name);
    }
}

static void examine_if_it_pauses(struct waits *waits, struct workspace *space, uint64_t address) {
    struct function function;
    if (!elf_function_at(&waits->file, address, &function) || space->outcomes[function.number] != UNSEEN) return;
    space->outcomes[function.number] = NO_WAIT;
    if (!list_function(&space->listing, &waits->file, function, space->yield_slot)) {
        waits->has_other_pauses = true;
        return;
    }
    const struct instruction *first = space->listing.instructions, *end = first + space->listing.count;
    while (first < end && !first->is_hint) first++;
    if (first < end) add_loops(waits, &space->listing, waits->description->forms_at_pauses);
    for (; first < end; first++) waits->has_other_pauses |= first->is_hint && !first->is_claimed;
}

static void examine_pauses(struct waits *waits, struct workspace *space) {
    const struct elf_file *file = &waits->file;
    const uint8_t *code = elf_bytes(file, file->code->p_vaddr, file->code->p_filesz);
    for (size_t done = 0; code && done < file->code->p_filesz; done += SCANNED_AT_ONCE) {
        const uint8_t *end = code + smaller(done + SCANNED_AT_ONCE + JUMP_BYTES, file->code->p_filesz);
        for (const uint8_t *at = code + done; (at = find_hint(at, end)); at++)
            examine_if_it_pauses(waits, space, file->code->p_vaddr + (at - code));
        // The code may be tens of megabytes, which would count in the program's peak.
        madvise((void *)file->bytes, end - file->bytes, MADV_DONTNEED);
    }
}

static bool is_complete(struct waits *waits) {
    bool has_idle_wait = false;
    SORT_BY_ADDRESS(waits->loops, waits->count)
    for (size_t i = 0; i < waits->count; i++) waits->has_other_pauses |= waits->loops[i].turn & TURN_BARE;
    for (size_t i = 0; i < waits->count; i++) has_idle_wait |= waits->loops[i].turn & TURN_TIMED;
    if (waits->has_own_pool && !has_idle_wait) return refuse(waits, "no loop could be proved to be its idle wait");
    return waits->count ? !waits->refusal[0] : refuse(waits, "no loop in it could be proved to be a wait");
}

bool find_waits(struct waits *waits, const char *path, const struct description *description) {
    *waits = (struct waits){0};
    const char *fault = elf_open(&waits->file, path);
    if (fault) return refuse(waits, "%s", fault);
    if (!(waits->description = description ? description : describe_file(&waits->file, path))) return false;
    if (waits->file.function_count > MOST_FUNCTIONS) return refuse(waits, "it has over %d functions", MOST_FUNCTIONS);
    struct workspace *space = mmap(NULL, sizeof *space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED) return refuse(waits, "there is no memory left to read it");
    waits->loops = space->loops;
    waits->entries = space->entries;
    waits->loop_jumps.list = space->loop_jumps;
    waits->entry_jumps.list = space->entry_jumps;
    space->yield_slot = elf_import_slot(&waits->file, "sched_yield");
    bool has_roots =
        waits->description->routines && (find_roots(space, waits, SHT_DYNSYM) || find_roots(space, waits, SHT_SYMTAB));
    if (has_roots) examine_roots(waits, space);
    if (waits->description->forms_at_pauses)
        examine_pauses(waits, space);
    else if (!has_roots)
        return refuse(waits, "it has no threads, or no symbols that name its threaded routines");
    return is_complete(waits);
}

void release_waits(struct waits *waits) {
    // The loops come first in the workspace.
    if (waits->loops) munmap(waits->loops, sizeof(struct workspace));
    elf_close(&waits->file);
}
