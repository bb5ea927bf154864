#include "spin/stubs.h"
#include "spin/assembler.h"
#include "spin/gate.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LITERALS_SIZE = 16, FORMS_PER_TURN = 5, FORMS_PER_ENTRY = 8 };

struct source {
    const struct elf_file *file;
    const struct spin_loop *loop;
    uintptr_t base, literals;
};

// The library's timeout only decides which flag the turn carries. The turn's answer decides whether to leave.
static void emit_timeout(struct assembler *code, const struct source *source, const struct instruction *branch,
                         const uint8_t *bytes, bool leaves_when_taken, uintptr_t exit, unsigned turn) {
    struct assembler choice = *code;
    emit_branch(code, branch, bytes, !leaves_when_taken, next_address(code));
    emit_turn(code, turn | TURN_EXPIRED, source->literals);
    struct assembler skip = *code;
    emit_jump(code, next_address(code));
    emit_branch(&choice, branch, bytes, !leaves_when_taken, next_address(code));
    emit_turn(code, turn, source->literals);
    emit_jump(&skip, next_address(code));
    emit_give_up(code, exit);
}

// The library's count still ends the wait. The turn's answer makes it run out at once.
static void emit_count(struct assembler *code, const struct source *source, const struct instruction *branch,
                       const uint8_t *bytes, bool leaves_when_taken, uintptr_t exit, unsigned turn) {
    emit_branch(code, branch, bytes, leaves_when_taken, exit);
    emit_turn(code, turn, source->literals);
    struct assembler choice = *code;
    emit_give_up(code, next_address(code));
    struct assembler skip = *code;
    emit_jump(code, next_address(code));
    emit_give_up(&choice, next_address(code));
    emit_last_count(code, source->loop->count.counter, source->loop->count.limit);
    emit_branch(code, branch, bytes, leaves_when_taken, exit);
    emit_jump(&skip, next_address(code));
}

static const uint8_t *decode_step(const struct source *source, size_t position, struct instruction *step) {
    uint64_t address = source->loop->address + source->loop->steps[position];
    const uint8_t *bytes = elf_bytes(source->file, address, 1);
    decode_instruction(&(struct decoder){0}, bytes, source->file->bytes + source->file->size - bytes, address, step);
    return bytes;
}

// The instructions that the jump replaced, with a turn before the pause, and the way back.
static void emit_stretch(struct assembler *code, const struct source *source, unsigned turn) {
    struct instruction step = {0};
    for (size_t position = 0; position < source->loop->step_count; position++) {
        const uint8_t *bytes = decode_step(source, position, &step);
        if (position == source->loop->turn_after) emit_turn(code, turn, source->literals);
        if (step.kind == BRANCHES)
            emit_branch(code, &step, bytes, true, source->base + step.target);
        else if (step.kind != PAUSES && step.kind != JUMPS)
            emit_copy(code, &step, bytes, source->base);
    }
    emit_jump(code, source->base + (step.kind == JUMPS ? step.target : step.address + step.length));
}

static void emit_lap(struct assembler *code, const struct source *source, unsigned turn) {
    const struct spin_loop *loop = source->loop;
    for (size_t position = 0; position < loop->step_count; position++) {
        struct instruction step;
        const uint8_t *bytes = decode_step(source, position, &step);
        bool leaves_when_taken = step.target != loop->address + loop->steps[(position + 1) % loop->step_count];
        uintptr_t exit = source->base + (leaves_when_taken ? step.target : step.address + step.length);
        if (position == loop->turn_after && turn & TURN_TIMED) {
            (loop->count.counter ? emit_count : emit_timeout)(code, source, &step, bytes, leaves_when_taken, exit,
                                                              turn);
            continue;
        }
        if (step.kind == COMPUTES || step.kind == SELECTS) emit_copy(code, &step, bytes, source->base);
        if (step.kind == BRANCHES) emit_branch(code, &step, bytes, leaves_when_taken, exit);
        if (step.kind == CALLS || step.kind == CALLS_BY_SLOT) emit_zero_result(code); // of sched_yield
        if (position == loop->turn_after) emit_turn(code, turn, source->literals);
    }
}

static uintptr_t emit_loop_stub(struct assembler *code, const struct elf_file *file, const struct spin_loop *loop,
                                uintptr_t base, unsigned copy) {
    code->at += -next_address(code) % LITERALS_SIZE;
    struct source source = {file, loop, base, next_address(code)};
    // As a return address, the first has to lie after the start of an instruction.
    emit_bytes(code, (uintptr_t[]){base + loop->address + HOLD_BYTES, open_gate()}, LITERALS_SIZE);
    uintptr_t stub = next_address(code);
    unsigned turn = loop->turn | copy << TURN_COPY_SHIFT;
    if (turn & TURN_BARE) {
        emit_stretch(code, &source, turn);
        return stub;
    }
    emit_lap(code, &source, turn | TURN_FIRST);
    uintptr_t again = next_address(code);
    emit_lap(code, &source, turn);
    emit_jump(code, again);
    return stub;
}

static uintptr_t emit_entry_stub(struct assembler *code, const struct elf_file *file, const struct entry_point *entry,
                                 uintptr_t base, unsigned copy) {
    uint64_t address = entry->function.address;
    const uint8_t *bytes = elf_bytes(file, address, entry->moved);
    code->at += -next_address(code) % LITERALS_SIZE;
    uintptr_t detour = next_address(code);
    entry_function *original = (entry_function *)(detour + sizeof(struct detour));
    emit_bytes(code, &(struct detour){original, copy, entry->role, open_entry_gate()}, sizeof(struct detour));
    struct instruction step;
    for (size_t at = 0; at < entry->moved; at += step.length) {
        decode_instruction(&(struct decoder){0}, bytes + at, entry->moved - at, address + at, &step);
        if (step.kind == BRANCHES)
            emit_branch(code, &step, bytes + at, true, base + step.target);
        else
            emit_copy(code, &step, bytes + at, base);
    }
    emit_jump(code, base + address + entry->moved);
    uintptr_t stub = next_address(code);
    emit_undo(code, bytes, entry->skipped);
    emit_detour(code, detour, detour + offsetof(struct detour, gate));
    return stub;
}

static uint8_t *map_at(uintptr_t hint, size_t size) {
    return mmap((void *)hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// The kernel takes a hint only where that place is free, so this tries ever further out on both sides.
static uint8_t *map_near(uintptr_t low, uintptr_t high, size_t size) {
    for (uintptr_t distance = 0; distance < JUMP_REACH; distance += size + distance / 16) {
        uintptr_t hints[] = {low - size - distance, high + distance};
        for (size_t side = 0; side < COUNT_OF(hints); side++) {
            uint8_t *start = map_at(hints[side] & -(uintptr_t)getpagesize(), size);
            if (start == MAP_FAILED) return NULL;
            if ((uintptr_t)start + JUMP_REACH > high && (uintptr_t)start + size < low + JUMP_REACH) return start;
            munmap(start, size);
        }
    }
    return NULL;
}

static bool make_executable(struct waits *waits, void *start, size_t size) {
    if (mprotect(start, size, PROT_READ | PROT_EXEC) == 0) return true;
    return refuse(waits, "the system forbids new code (%s)", strerror(errno));
}

static bool map_stubs(struct stubs *stubs, struct waits *waits, uintptr_t base, size_t forms) {
    size_t page = getpagesize();
    uintptr_t code_start = base + waits->file.code->p_vaddr;
    stubs->size = (forms * MOST_BYTES_PER_FORM + page - 1) & -page;
    stubs->start = map_near(code_start, code_start + waits->file.code->p_filesz, stubs->size);
    return stubs->start || refuse(waits, "no address space is free near it");
}

static bool seal_stubs(struct stubs *stubs, struct waits *waits, uint8_t *end) {
    size_t page = getpagesize(), room = stubs->size;
    __builtin___clear_cache((char *)stubs->start, (char *)end);
    stubs->size = (end - stubs->start + page - 1) & -page;
    if (room > stubs->size) munmap(stubs->start + stubs->size, room - stubs->size);
    return make_executable(waits, stubs->start, stubs->size);
}

bool make_loop_stubs(struct stubs *stubs, struct waits *waits, uintptr_t base, unsigned copy) {
    size_t forms = 0;
    for (size_t i = 0; i < waits->count; i++) forms += 2 * (waits->loops[i].step_count + FORMS_PER_TURN) + 2;
    if (!map_stubs(stubs, waits, base, forms)) return false;
    struct assembler code = {stubs->start, 0};
    struct jumps *jumps = &waits->loop_jumps;
    for (const struct spin_loop *loop = waits->loops; loop < waits->loops + waits->count; loop++)
        jumps->list[jumps->count++] =
            (struct jump){loop->address, emit_loop_stub(&code, &waits->file, loop, base, copy)};
    return seal_stubs(stubs, waits, code.at);
}

bool make_entry_stubs(struct stubs *stubs, struct waits *waits, uintptr_t base, unsigned copy) {
    if (!map_stubs(stubs, waits, base, waits->entry_count * FORMS_PER_ENTRY)) return false;
    struct assembler code = {stubs->start, 0};
    struct jump *jump = waits->entry_jumps.list;
    for (const struct entry_point *entry = waits->entries; entry < waits->entries + waits->entry_count; entry++)
        if (has_detour(entry)) jump++->stub = emit_entry_stub(&code, &waits->file, entry, base, copy);
    return seal_stubs(stubs, waits, code.at);
}

void free_stubs(struct stubs *stubs) {
    if (stubs->start) munmap(stubs->start, stubs->size);
    stubs->start = NULL;
}

bool may_add_code(struct waits *waits) {
    struct stubs trial = {map_at(0, 1), 1};
    if (trial.start == MAP_FAILED) return refuse(waits, "there is no memory left to change it");
    bool is_allowed = make_executable(waits, trial.start, trial.size);
    free_stubs(&trial);
    return is_allowed;
}
