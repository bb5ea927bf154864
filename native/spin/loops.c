#include "spin/loops.h"
#include "spin/assembler.h"
#include "spin/gate.h"

enum { NOWHERE = UINT16_MAX, VISITS_PER_BRANCH = 256, STEPS_TO_NEW_FLAGS = 12, LAPS_TO_SETTLE = 2 };
enum { MOST_BRANCHES = 3, MOST_BRANCHES_WITH_A_COUNT = 6 };

static bool is_direct_jump(const struct instruction *instruction) {
    return instruction->kind == BRANCHES || instruction->kind == JUMPS;
}

static size_t index_at(const struct listing *listing, uint64_t address) {
    size_t low = 0, left = listing->count;
    for (size_t half; (half = left / 2); left -= half)
        low += listing->instructions[low + half].address <= address ? half : 0;
    return listing->instructions[low].address == address ? low : NOWHERE;
}

static bool is_inside(struct function function, uint64_t address) { return address - function.address < function.size; }

static uint64_t slot_of_stub(const struct elf_file *file, uint64_t address) {
    const uint8_t *bytes = elf_bytes(file, address, 16);
    return bytes ? slot_of_import_stub(bytes, 16, address) : 0;
}

static size_t mark_entry(struct listing *listing, uint64_t address) {
    size_t index = index_at(listing, address);
    if (index != NOWHERE) listing->instructions[index].is_entry = true;
    return index;
}

// Compilers move unlikely paths into a function of their own, which jumps back.
static bool mark_entries_from(struct listing *listing, const struct elf_file *file, uint64_t address) {
    struct function other;
    if (slot_of_stub(file, address)) return true;
    if (!elf_function_at(file, address, &other)) return false;
    const uint8_t *bytes = elf_bytes(file, other.address, other.size);
    struct decoder decoder = {0};
    struct instruction step;
    for (uint64_t at = 0; at < other.size; at += step.length) {
        if (!decode_instruction(&decoder, bytes + at, other.size - at, other.address + at, &step)) return false;
        if (is_direct_jump(&step) && is_inside(listing->function, step.target) &&
            mark_entry(listing, step.target) == NOWHERE)
            return false;
    }
    return true;
}

bool list_function(struct listing *listing, const struct elf_file *file, struct function function,
                   uint64_t yield_slot) {
    const uint8_t *bytes = elf_bytes(file, function.address, function.size);
    struct decoder decoder = {0};
    listing->function = function;
    listing->count = 0;
    listing->has_unknown_entries = false;
    for (uint64_t at = 0; at < function.size; at += listing->instructions[listing->count++].length) {
        struct instruction *step = &listing->instructions[listing->count];
        if (listing->count == MOST_INSTRUCTIONS ||
            !decode_instruction(&decoder, bytes + at, function.size - at, function.address + at, step))
            return false;
    }
    for (struct instruction *step = listing->instructions; step < listing->instructions + listing->count; step++) {
        listing->has_unknown_entries |= step->kind == JUMPS_ANYWHERE;
        if (is_direct_jump(step)) {
            bool stays = is_inside(function, step->target);
            step->target_index = stays ? mark_entry(listing, step->target) : NOWHERE;
            if (stays ? step->target_index == NOWHERE : !mark_entries_from(listing, file, step->target)) return false;
        }
        if (!yield_slot || !step->target || (step->kind != CALLS && step->kind != CALLS_BY_SLOT)) continue;
        // A pause that overwrites registers is a yield.
        if ((step->kind == CALLS ? slot_of_stub(file, step->target) : step->target) == yield_slot) step->kind = PAUSES;
    }
    return true;
}

static const struct instruction *step_of(const struct listing *listing, const struct cycle *cycle, size_t position) {
    return &listing->instructions[cycle->steps[position % cycle->step_count]];
}

// What depends on one of `sources` after a step, given what did before it.
static operands spread(operands sources, const struct instruction *step) {
    return step->reads & sources ? sources | step->writes : sources & ~step->writes;
}

// Whether nothing that a lap sets depends, a few laps on, on what it was before.
static bool carries_nothing(const struct listing *listing, const struct cycle *cycle, bool is_search) {
    operands carried = 0;
    for (size_t position = 0; position < cycle->step_count; position++)
        carried |= step_of(listing, cycle, position)->writes;
    for (size_t position = 0; carried && position < LAPS_TO_SETTLE * cycle->step_count; position++) {
        const struct instruction *step = step_of(listing, cycle, position);
        // A search may go back to its first flag by a selection instead of a branch.
        carried = is_search && step->kind == SELECTS ? carried & ~step->writes : spread(carried, step);
    }
    return !carried;
}

// Whether every way on from here sets the flags before it reads them.
static bool ignores_flags(const struct listing *listing, size_t index, int steps_left) {
    if (index >= listing->count || !steps_left) return false;
    const struct instruction *step = &listing->instructions[index];
    if (step->kind == UNKNOWN_EFFECT || step->kind == JUMPS_ANYWHERE || step->reads & FLAGS) return false;
    if (step->writes & FLAGS || step->kind == ENDS) return true;
    if (is_direct_jump(step) && !ignores_flags(listing, step->target_index, steps_left - 1)) return false;
    return step->kind == JUMPS || ignores_flags(listing, index + 1, steps_left - 1);
}

// Fills in what kind of wait the cycle is, if it is one.
static bool prove(const struct listing *listing, struct cycle *cycle, unsigned forms) {
    bool has_search = forms & SEARCHES;
    if (!carries_nothing(listing, cycle, has_search)) return false;
    operands from_memory = MEMORY, from_clock = CLOCK, read = 0;
    for (size_t position = 0; position < LAPS_TO_SETTLE * cycle->step_count; position++) {
        from_memory = spread(from_memory, step_of(listing, cycle, position));
        from_clock = spread(from_clock, step_of(listing, cycle, position));
    }
    int tests = 0, timeouts = 0, others = 0, test_at = 0, timeout_at = 0, reset_at = 0;
    cycle->turn = 0;
    cycle->count = (struct count){0};
    for (int position = 0; position < cycle->step_count; position++) {
        const struct instruction *step = step_of(listing, cycle, position);
        if (step->kind == BRANCHES && step->reads & from_clock)
            timeouts++, timeout_at = position;
        else if (step->kind == BRANCHES && step->reads & from_memory)
            tests++, test_at = position;
        else if (step->kind == BRANCHES || step->kind == SELECTS)
            others++;
        if (step->kind == SELECTS || (step->kind == COMPUTES && step->writes && !step->reads)) reset_at = position;
        if (step->kind == PAUSES && step->writes) cycle->turn |= TURN_YIELDED;
        from_memory = spread(from_memory, step);
        from_clock = spread(from_clock, step);
        read |= step->reads;
    }
    if (!tests) return false;
    if (read & CLOCK) {
        // Leaving early or late must be the same as another timeout, and the turn's answer needs the flags.
        const struct instruction *timeout = step_of(listing, cycle, timeout_at);
        cycle->turn |= TURN_TIMED;
        cycle->turn_after = timeout_at;
        if (timeouts != 1 || others) return false;
        // A count leaves with the flags that it would have had.
        if (forms & COUNTS)
            return ignores_flags(listing, cycle->steps[(timeout_at + 1) % cycle->step_count], STEPS_TO_NEW_FLAGS);
        return ignores_flags(listing, timeout - listing->instructions + 1, STEPS_TO_NEW_FLAGS) &&
               ignores_flags(listing, timeout->target_index, STEPS_TO_NEW_FLAGS);
    }
    // With a second decision, this could be one path through a loop that makes progress on another.
    bool is_plain = tests == 1 && !others;
    if (!is_plain) cycle->turn |= TURN_SEARCH;
    cycle->turn_after = is_plain ? test_at : reset_at;
    return is_plain || has_search;
}

static bool is_one_register(operands set) { return set && set < FLAGS && !(set & (set - 1)); }

// Whether it sets one register, which no other step sets and which owes nothing to memory.
static bool may_count(const struct listing *listing, const struct cycle *cycle, const struct instruction *counting) {
    operands counter = counting->writes & ~FLAGS, from_memory = MEMORY;
    for (size_t position = 0; position < LAPS_TO_SETTLE * cycle->step_count; position++) {
        const struct instruction *step = step_of(listing, cycle, position);
        if (step != counting && step->writes & counter) return false;
        from_memory = spread(from_memory, step);
    }
    return counting->kind == COMPUTES && is_one_register(counter) && !(counter & from_memory);
}

// A count is proved as a clock is. It then has to be compared with 0, or with a register that no lap changes.
static bool prove_counted(const struct listing *listing, struct cycle *cycle, struct instruction *counting) {
    operands reads = counting->reads, counter = counting->writes & ~FLAGS, written = 0;
    if (counting->keeps_carry) counting->reads &= ~FLAGS;
    bool counts = may_count(listing, cycle, counting);
    counting->reads = CLOCK;
    bool is_timed = counts && prove(listing, cycle, COUNTS), pauses = false;
    counting->reads = reads;
    if (!is_timed) return false;
    const struct instruction *branch = step_of(listing, cycle, cycle->turn_after), *test = branch;
    for (size_t later = 1; later <= cycle->step_count; later++) {
        const struct instruction *step = step_of(listing, cycle, cycle->turn_after + later);
        if (branch->reads == FLAGS && step->writes & FLAGS) test = step;
        written |= step->writes;
        pauses |= step->is_hint;
    }
    operands limit = test == counting ? 0 : test->reads & ~counter;
    cycle->count = (struct count){counter, limit};
    if (!pauses || !(test->reads & counter) || (test->keeps_carry && branch->tests_carry)) return false;
    return test == counting || test == branch ||
           (test->writes == FLAGS && is_one_register(limit) && !(limit & written));
}

struct search {
    struct listing *listing;
    struct cycle path;
    size_t last; // the backward branch that closes each cycle
    int visits_left, branches;
    unsigned forms;
};

static bool is_a_wait(struct search *search) {
    struct listing *listing = search->listing;
    struct cycle *cycle = &search->path;
    if (prove(listing, cycle, search->forms & SEARCHES)) return true;
    if (!(search->forms & COUNTS) || carries_nothing(listing, cycle, false)) return false;
    for (size_t position = 0; position < cycle->step_count; position++)
        if (prove_counted(listing, cycle, &listing->instructions[cycle->steps[position]])) return true;
    return false;
}

static void follow(struct search *search, size_t index) {
    struct listing *listing = search->listing;
    struct cycle *path = &search->path;
    if (index >= listing->count || path->step_count == MOST_STEPS || search->visits_left-- <= 0) return;
    const struct instruction *step = &listing->instructions[index];
    if (step->kind != COMPUTES && step->kind != SELECTS && step->kind != PAUSES && !is_direct_jump(step)) return;
    for (size_t position = 0; step->is_entry && position < path->step_count; position++)
        if (path->steps[position] == index) return;
    int most_branches = search->forms & COUNTS ? MOST_BRANCHES_WITH_A_COUNT : MOST_BRANCHES;
    if (step->kind == BRANCHES && search->branches == most_branches) return;
    search->branches += step->kind == BRANCHES;
    path->steps[path->step_count++] = index;
    if (index == search->last) {
        if (listing->cycle_count < MOST_CYCLES && is_a_wait(search)) listing->cycles[listing->cycle_count++] = *path;
    } else {
        if (step->kind != JUMPS) follow(search, index + 1);
        if (is_direct_jump(step)) follow(search, step->target_index);
    }
    path->step_count--;
    search->branches -= step->kind == BRANCHES;
}

// Whether a jump can replace the instructions from here on, with nothing that enters between them.
static bool fits_a_jump(const struct listing *listing, const struct cycle *cycle, size_t position) {
    const struct instruction *first = step_of(listing, cycle, position), *step = first;
    for (size_t size = first->length; size < JUMP_BYTES; size += step->length)
        if (step_of(listing, cycle, ++position) != ++step || step->is_entry || listing->has_unknown_entries)
            return false;
    return first->length >= HOLD_BYTES;
}

static void take(struct listing *listing, const struct cycle *cycle, size_t first, size_t turn_after,
                 struct spin_loop *loop) {
    *loop = (struct spin_loop){.address = step_of(listing, cycle, first)->address,
                               .step_count = cycle->step_count,
                               .turn_after = turn_after,
                               .turn = cycle->turn,
                               .count = cycle->count};
    for (size_t position = 0; position < cycle->step_count; position++) {
        loop->steps[position] = step_of(listing, cycle, first + position)->address - loop->address;
        listing->instructions[cycle->steps[position]].is_claimed = true;
    }
}

static bool claim(struct listing *listing, const struct cycle *cycle, struct spin_loop *loop) {
    for (size_t position = 0; position < cycle->step_count; position++)
        if (step_of(listing, cycle, position)->is_claimed) return false;
    // The nearest place before the turn, since another path may leave the cycle between the two.
    for (size_t before = 0; before < cycle->step_count; before++) {
        size_t first = cycle->turn_after + cycle->step_count - before;
        if (!fits_a_jump(listing, cycle, first)) continue;
        take(listing, cycle, first, before, loop);
        return true;
    }
    return false;
}

static bool can_displace(const struct listing *listing, const struct elf_file *file, size_t index) {
    const struct instruction *step = &listing->instructions[index];
    bool is_a_yield = step->kind == PAUSES && step->writes;
    return !step->is_claimed && !is_a_yield &&
           (step->kind == JUMPS || can_move(step, elf_bytes(file, step->address, 1)));
}

// The jump starts at the pause, or failing that just before it, where the stack is the same.
static bool claim_pause(struct listing *listing, const struct elf_file *file, size_t pause, struct spin_loop *loop) {
    for (size_t before = 0; before <= pause && before < JUMP_BYTES; before++) {
        size_t first = pause - before, size = 0;
        if (before && listing->instructions[first].kind != COMPUTES && listing->instructions[first].kind != BRANCHES)
            break;
        struct cycle stretch = {.turn = TURN_BARE};
        for (size_t index = first; (size < JUMP_BYTES || index <= pause) && index < listing->count; index++) {
            if (!can_displace(listing, file, index) || (index > first && listing->instructions[index].is_entry)) break;
            stretch.steps[stretch.step_count++] = index;
            size += listing->instructions[index].length;
            if (listing->instructions[index].kind == JUMPS) break;
        }
        if (size >= JUMP_BYTES && stretch.step_count > before && fits_a_jump(listing, &stretch, 0)) {
            take(listing, &stretch, 0, before, loop);
            return true;
        }
    }
    return false;
}

size_t find_spin_loops(struct listing *listing, const struct elf_file *file, unsigned forms, struct spin_loop *loops,
                       size_t room) {
    struct search search = {listing, .forms = forms};
    listing->cycle_count = 0;
    for (size_t index = 0; index < listing->count; index++) {
        const struct instruction *step = &listing->instructions[index];
        if (!is_direct_jump(step) || step->target > step->address) continue;
        search.last = index;
        search.visits_left = VISITS_PER_BRANCH;
        follow(&search, step->target_index);
    }
    // Of cycles that share instructions, the shortest is the wait itself, and the others lead round it.
    size_t found = 0;
    struct spin_loop loop;
    for (size_t length = 1; length <= MOST_STEPS; length++)
        for (const struct cycle *cycle = listing->cycles; cycle < listing->cycles + listing->cycle_count; cycle++)
            if (cycle->step_count == length && claim(listing, cycle, &loop) && found++ < room) loops[found - 1] = loop;
    for (size_t index = 0; forms & BARE_PAUSES && index < listing->count; index++)
        if (listing->instructions[index].is_hint && claim_pause(listing, file, index, &loop) && found++ < room)
            loops[found - 1] = loop;
    return found;
}
