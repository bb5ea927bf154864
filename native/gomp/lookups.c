#include "gomp/lookups.h"
#include "team/region.h"

#include <stdlib.h>

// A door stands for one symbol of one copy. The symbols of any further copies lead straight to our entries.
#define DOOR_COUNT 3000
#define AS_TEXT(number) #number
#define REPEATED(count, code) ".rept " AS_TEXT(count) "\n 1:" code ".p2align 5\n .endr\n"

extern char gomp_doors[] __attribute__((visibility("hidden")));
__asm__(HIDDEN_IN_ASSEMBLY("gomp_doors", REPEATED(DOOR_COUNT, JUMP_AS_CHOSEN("choose_behind_door", "1b"))));

static struct target *_Atomic owners[16];

static bool is_query(const char *name) { return strncmp(name, "omp_get_", 8) == 0 || strncmp(name, "omp_in_", 7) == 0; }

CHOOSER(choose_behind_door) {
    size_t door = ((char *)token - gomp_doors) / JUMP_BYTES, symbol_count = symbols_end - first_symbol;
    struct target *target = owners[door / symbol_count];
    const struct symbol *symbol = &first_symbol[door % symbol_count];
    // Another copy's team is none of this one's.
    if (!member_of_front(target->front) && is_query(symbol->name)) return function_of(target, symbol);
    dispatch_expect(target);
    return symbol->ours;
}

bool redirect_lookups(struct target *target) {
    size_t symbol_count = symbols_end - first_symbol, owner = 0;
    while (owner < COUNT_OF(owners) && owners[owner] && owners[owner] != target) owner++;
    bool has_doors = owner < COUNT_OF(owners) && (owner + 1) * symbol_count <= DOOR_COUNT;
    if (has_doors) owners[owner] = target;
    struct export *exports = allocate_unaligned(symbol_count * sizeof *exports);
    for (size_t i = 0; i < symbol_count; i++) {
        void *function = has_doors ? gomp_doors + (owner * symbol_count + i) * JUMP_BYTES : first_symbol[i].ours;
        exports[i] = (struct export){first_symbol[i].name, first_symbol[i].version, function};
    }
    bool succeeded = image_redirect_exports(&target->provider->image, exports, symbol_count);
    free(exports);
    return succeeded;
}
