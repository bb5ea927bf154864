#include "spin/stubs.h"
#include "spin/assembler.h"
#include "spin/gate.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LITERALS_SIZE = 16, FORMS_PER_TURN = 5 };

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

static void emit_lap(struct assembler *code, const struct source *source, unsigned turn) {
    const struct spin_loop *loop = source->loop;
    for (size_t position = 0; position < loop->step_count; position++) {
        uint64_t address = loop->address + loop->steps[position];
        const uint8_t *bytes = elf_bytes(source->file, address, 1);
        struct decoder decoder = {0};
        struct instruction step;
        decode_instruction(&decoder, bytes, source->file->bytes + source->file->size - bytes, address, &step);
        bool leaves_when_taken = step.target != loop->address + loop->steps[(position + 1) % loop->step_count];
        uintptr_t exit = source->base + (leaves_when_taken ? step.target : address + step.length);
        if (position == loop->turn_after && turn & TURN_TIMED) {
            emit_timeout(code, source, &step, bytes, leaves_when_taken, exit, turn);
            continue;
        }
        if (step.kind == COMPUTES || step.kind == SELECTS) emit_copy(code, &step, bytes, source->base);
        if (step.kind == BRANCHES) emit_branch(code, &step, bytes, leaves_when_taken, exit);
        if (step.kind == CALLS || step.kind == CALLS_BY_SLOT) emit_zero_result(code); // of sched_yield
        if (position == loop->turn_after) emit_turn(code, turn, source->literals);
    }
}

static void emit_stub(struct assembler *code, const struct elf_file *file, struct spin_loop *loop, uintptr_t base,
                      unsigned copy) {
    code->at += -next_address(code) % LITERALS_SIZE;
    struct source source = {file, loop, base, next_address(code)};
    // As a return address, the first has to lie after the start of an instruction.
    emit_bytes(code, (uintptr_t[]){base + loop->address + HOLD_BYTES, open_gate()}, LITERALS_SIZE);
    loop->stub = next_address(code);
    unsigned turn = loop->turn | copy << TURN_COPY_SHIFT;
    emit_lap(code, &source, turn | TURN_FIRST);
    uintptr_t again = next_address(code);
    emit_lap(code, &source, turn);
    emit_jump(code, again);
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

bool make_stubs(struct stubs *stubs, struct waits *waits, uintptr_t base, unsigned copy) {
    size_t forms = 0, page = getpagesize();
    for (size_t i = 0; i < waits->count; i++) forms += 2 * (waits->loops[i].step_count + FORMS_PER_TURN) + 2;
    size_t room = (forms * MOST_BYTES_PER_FORM + page - 1) & -page;
    uintptr_t code_start = base + waits->file.code->p_vaddr;
    uint8_t *start = map_near(code_start, code_start + waits->file.code->p_filesz, room);
    if (!start) return refuse(waits, "no address space is free near it");
    struct assembler code = {start, 0};
    for (size_t i = 0; i < waits->count; i++) emit_stub(&code, &waits->file, &waits->loops[i], base, copy);
    __builtin___clear_cache((char *)start, (char *)code.at);
    *stubs = (struct stubs){start, (code.at - start + page - 1) & -page};
    munmap(start + stubs->size, room - stubs->size);
    return make_executable(waits, start, stubs->size);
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
