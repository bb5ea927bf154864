#include "gomp/lookups.h"
#include "gomp/locks.h"
#include "team/region.h"

#include <stdlib.h>

// A door stands for one symbol of one copy. The symbols of any further copies lead straight to our entries.
#define DOOR_COUNT 3000
#define AS_TEXT(number) #number
#define REPEATED(count, code) ".rept " AS_TEXT(count) "\n 1:" code ".p2align 5\n .endr\n"

extern char gomp_doors[] __attribute__((visibility("hidden")));
__asm__(HIDDEN_IN_ASSEMBLY("gomp_doors", REPEATED(DOOR_COUNT, JUMP_AS_CHOSEN("choose_behind_door", "1b"))));

#define EACH_OWNER(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
static struct target *_Atomic owners[16];

static bool is_query(const char *name) { return strncmp(name, "omp_get_", 8) == 0 || strncmp(name, "omp_in_", 7) == 0; }

// A function may end in a jump to one of these, whose return address then lies in its caller's library.
static bool may_be_jumped_to(const char *name) {
    if (strstr(name, "critical") || strstr(name, "atomic") || strstr(name, "reduction_unregister")) return false;
    if (is_query(name) || strstr(name, "_nest_lock") || strstr(name, "_affinity")) return true;
    return strstr(name, "_barrier") || strstr(name, "_end") || strstr(name, "_task") || strstr(name, "_post");
}

// For each symbol: it has nothing of ours to do outside its copy's teams.
static bool needs_team[DOOR_COUNT];

CHOOSER(choose_behind_door) {
    size_t door = ((char *)token - gomp_doors) / JUMP_BYTES, symbol_count = symbols_end - first_symbol;
    struct target *target = owners[door / symbol_count];
    const struct symbol *symbol = &first_symbol[door % symbol_count];
    if (needs_team[symbol - first_symbol] && !member_of_front(target->front)) return function_of(target, symbol);
    dispatch_expect(target, symbol, return_address);
    return symbol->ours;
}

// Some loops ask for the thread's number at every element, so these answer by themselves in their copy's own team.
static int (*_Atomic thread_number_doors[COUNT_OF(owners)])(void);
#define DEFINE_SHORT_CUT(owner)                                                                                        \
    static int thread_number_in_##owner(void) {                                                                        \
        const struct member *member = current_member;                                                                  \
        bool is_plain = atomic_load_explicit(&process_state, memory_order_relaxed) == SEVERAL_RUNTIMES;                \
        bool is_own = member && member->team->plan.front == owners[owner]->front;                                      \
        return likely(is_plain && is_own) ? (int)member->id : atomic_load(&thread_number_doors[owner])();              \
    }
#define NAME_SHORT_CUT(owner) thread_number_in_##owner,
EACH_OWNER(DEFINE_SHORT_CUT)
static int (*const short_cuts[COUNT_OF(owners)])(void) = {EACH_OWNER(NAME_SHORT_CUT)};

static void *door_to(const struct target *target, const struct symbol *symbol) {
    size_t symbol_count = symbols_end - first_symbol;
    for (size_t owner = 0; owner < COUNT_OF(owners) && (owner + 1) * symbol_count <= DOOR_COUNT; owner++) {
        if (!owners[owner]) owners[owner] = (struct target *)target;
        if (owners[owner] != target) continue;
        void *door = gomp_doors + (owner * symbol_count + (symbol - first_symbol)) * JUMP_BYTES;
        if (strcmp(symbol->name, "omp_get_thread_num") != 0) return door;
        thread_number_doors[owner] = (int (*)(void))door;
        return (void *)short_cuts[owner];
    }
    return symbol->ours;
}

void *function_for_import(const struct target *target, const struct symbol *symbol) {
    if (!loader_providers()->next) return symbol->ours;
    if (may_be_jumped_to(symbol->name)) return door_to(target, symbol);
    void *lock_function = libgomps_simple_lock_function(symbol->name);
    return lock_function ? lock_function : symbol->ours;
}

bool redirect_lookups(struct target *target, bool has_run) {
    size_t symbol_count = symbols_end - first_symbol;
    struct export *exports = allocate_unaligned(symbol_count * sizeof *exports);
    for (size_t i = 0; i < symbol_count; i++) {
        const struct symbol *symbol = &first_symbol[i];
        if (!needs_team[i] && may_be_jumped_to(symbol->name)) needs_team[i] = true;
        exports[i] = (struct export){symbol->name, symbol->version, door_to(target, symbol),
                                     has_run && is_query(symbol->name) ? &target->functions[i] : NULL};
    }
    bool succeeded = image_redirect_exports(&target->provider->image, exports, symbol_count);
    free(exports);
    target->is_redirected |= succeeded;
    return succeeded;
}
