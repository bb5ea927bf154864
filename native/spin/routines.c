#include "spin/routines.h"
#include "spin/gate.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

// An OpenMP build has no pool of its own, and another LU.
enum need { NEVER_WAITS, MAY_WAIT, WAITS, WAITS_IN_OWN_POOL };

// The waits are in these functions, or in unnamed ones that they call or hand to the threads. The
// extended precisions, q and x, are a third of the code and no standard BLAS or LAPACK function reaches them.
static const struct routine {
    const char *pattern;
    enum need need;
    enum role role;
    bool has_search;
} routines[] = {
    {"exec_blas_async", WAITS, NO_ROLE, true}, // for a free worker
    {"exec_blas_async_wait", WAITS, AWAITS_JOBS, false},
    {"exec_blas", MAY_WAIT, RUNS_JOBS, false},
    {"blas_thread_init", WAITS_IN_OWN_POOL, STARTS_POOL, false}, // the idle wait
    {"blas_thread_shutdown*", NEVER_WAITS, STOPS_POOL, false},
    {"*goto_set_num_threads*", NEVER_WAITS, USES_POOL, false},
    {"blas_memory_alloc", MAY_WAIT, NO_ROLE, false},
    {"[sdczb]*mm_thread_??", WAITS, USES_POOL, false},
    {"[cz]*mm3m_thread_??", WAITS, USES_POOL, false},
    {"[sdcz]*rk_thread_??", WAITS, USES_POOL, false},
    {"[sdcz]getrf_parallel", WAITS_IN_OWN_POOL, USES_POOL, false},
    {"[sdcz]potrf_?_parallel", MAY_WAIT, NO_ROLE, false},
    {BLIS_BARRIER, WAITS, NO_ROLE, false},
};

enum {
    MOST_ROOTS = 1024,
    MOST_FUNCTIONS = 1 << 20,
    MOST_LEADS = 64,
    MOST_DEPTH = 4,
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

static const struct routine *routine_named(const char *name) {
    // This spares most of 30,000 names the patterns.
    if (name[0] != 'b' && name[0] != 'e' && !strstr(name, "_thread") && !strstr(name, "_parallel")) return NULL;
    for (const struct routine *routine = routines; routine < routines + COUNT_OF(routines); routine++)
        if (fnmatch(routine->pattern, name, 0) == 0) return routine;
    return NULL;
}

static bool has_root(const struct workspace *space, const char *name) {
    for (size_t i = 0; i < space->root_count; i++)
        if (strcmp(space->roots[i].name, name) == 0) return true;
    return false;
}

static bool find_roots(struct workspace *space, const struct elf_file *file, unsigned table) {
    struct symbol_cursor cursor = elf_symbols(file, table);
    struct root root;
    space->root_count = 0;
    while (space->root_count < MOST_ROOTS && elf_next_function(&cursor, &root.name, &root.address))
        if ((root.routine = routine_named(root.name))) space->roots[space->root_count++] = root;
    return (has_root(space, "exec_blas") || has_root(space, BLIS_BARRIER)) && space->root_count < MOST_ROOTS;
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

static bool is_root(const struct workspace *space, uint64_t address) {
    for (size_t i = 0; i < space->root_count; i++)
        if (space->roots[i].address == address) return true;
    return false;
}

// Whether there is a wait in this function, or in one that it leads to. A root is listed already.
static bool examine(struct waits *waits, struct workspace *space, const struct root *root, struct function function,
                    int depth) {
    uint8_t *outcome = &space->outcomes[function.number];
    if (*outcome != UNSEEN || depth > MOST_DEPTH) return *outcome == HAS_WAIT;
    *outcome = NO_WAIT;
    if (depth && !list_function(&space->listing, &waits->file, function, space->yield_slot)) return false;
    size_t room = MOST_LOOPS - waits->count;
    size_t found =
        find_spin_loops(&space->listing, !depth && root->routine->has_search, waits->loops + waits->count, room);
    if (found > room) return refuse(waits, "it has more than %d waits", MOST_LOOPS);
    waits->count += found;
    struct function leads[MOST_LEADS];
    for (size_t count = find_leads(&space->listing, &waits->file, leads); count--;)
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
    enum role role = root->routine->role;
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

static bool examine_roots(struct waits *waits, struct workspace *space) {
    bool has_own_pool = waits->has_own_pool = has_root(space, "exec_blas_async"), has_idle_wait = false;
    SORT_BY_ADDRESS(space->roots, space->root_count)
    for (const struct root *root = space->roots; root < space->roots + space->root_count; root++) {
        bool is_needed = root->routine->need == WAITS || (root->routine->need == WAITS_IN_OWN_POOL && has_own_pool);
        if (!examine_root(waits, space, root) && is_needed)
            refuse(waits, "no loop in %s could be proved to be its wait", root->name);
    }
    SORT_BY_ADDRESS(waits->loops, waits->count)
    for (size_t i = 0; i < waits->count; i++) has_idle_wait |= waits->loops[i].turn & TURN_TIMED;
    if (has_own_pool && !has_idle_wait) return refuse(waits, "no loop could be proved to be its idle wait");
    return waits->count ? !waits->refusal[0] : refuse(waits, "no loop in it could be proved to be a wait");
}

bool find_waits(struct waits *waits, const char *path) {
    *waits = (struct waits){0};
    const char *fault = elf_open(&waits->file, path);
    if (fault) return refuse(waits, "%s", fault);
    if (waits->file.function_count > MOST_FUNCTIONS) return refuse(waits, "it has over %d functions", MOST_FUNCTIONS);
    struct workspace *space = mmap(NULL, sizeof *space, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED) return refuse(waits, "there is no memory left to read it");
    waits->loops = space->loops;
    waits->entries = space->entries;
    waits->loop_jumps.list = space->loop_jumps;
    waits->entry_jumps.list = space->entry_jumps;
    if (!find_roots(space, &waits->file, SHT_DYNSYM) && !find_roots(space, &waits->file, SHT_SYMTAB))
        return refuse(waits, "it has no threads, or no symbols that name its threaded routines");
    space->yield_slot = elf_import_slot(&waits->file, "sched_yield");
    return examine_roots(waits, space);
}

void release_waits(struct waits *waits) {
    // The loops come first in the workspace.
    if (waits->loops) munmap(waits->loops, sizeof(struct workspace));
    elf_close(&waits->file);
}
