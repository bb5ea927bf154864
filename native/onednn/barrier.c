#include "onednn/barrier.h"
#include "base/jump.h"
#include "fold/hindrances.h"
#include "loader/loader.h"
#include "onednn/generated.h"
#include "spin/gate.h"
#include "team/parking.h"
#include "team/tree.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__x86_64__)

// A copy that was not recognised would not wake a sleeper.
#define LONGEST_SLEEP_NS (1000 * 1000)
#define LARGEST_KERNEL (4 << 20)

struct meeting {
    _Atomic uint64_t arrivals;
    char padding[56];
    _Atomic uint64_t sense; // all its bits flip as the last one arrives
};

static _Atomic unsigned sleepers;

static void meet_in_part(struct meeting *meeting, size_t count, const struct member *member) {
    _Atomic uint32_t *word = (_Atomic uint32_t *)&meeting->sense;
    uint64_t sense = meeting->sense;
    if (++meeting->arrivals == count) {
        meeting->arrivals = 0;
        meeting->sense = ~sense;
        if (sleepers) futex_wake(word, INT_MAX);
        return;
    }
    static const struct wait_policy outside_teams = {.spin_ns = SPIN_ADAPTIVELY};
    struct wait wait = {.policy = member ? &member->wait_policy : &outside_teams, .kind = WAIT_FOR_TEAMMATE};
    if (member) folding_rescue(member->team);
    while (meeting->sense == sense) {
        if (!wait.done_spinning && !(wait.done_spinning = !wait_spin(&wait))) continue;
        sleepers++;
        futex_wait(word, (uint32_t)sense, LONGEST_SLEEP_NS);
        sleepers--;
    }
}

// `library` is an address in the one that generated the code.
static void meet(struct meeting *meeting, size_t count, const void *library) {
    if (count <= 1) return;
    struct member *member = current_member;
    // Otherwise oneDNN's team may be one that its runtime runs, inside a region of ours.
    const struct client *client = member ? loader_client_at(member->team->code) : NULL;
    if (!client || client != loader_client_at(library)) member = NULL;
    if (member && count == member->job.size)
        tree_barrier(member);
    else
        meet_in_part(meeting, count, member);
}

static void meet_as_function(struct meeting *meeting, size_t count) {
    meet(meeting, count, __builtin_return_address(0));
}

// What takes an inlined copy's place, after the pushes of its two arguments.
struct __attribute__((packed)) call {
    uint8_t call[6];
    struct __attribute__((packed)) way_back {
        uint8_t jump[2];
        const void *gate, *library;
    } way_back;
};

struct frame {
    const struct way_back *way_back;
    struct meeting *meeting;
    size_t count;
};

__attribute__((used)) static void meet_in_kernel(const struct frame *frame) {
    meet(frame->meeting, frame->count, frame->way_back->library);
}

// The barrier changes the flags and the stack below its pointer, and nothing else.
extern const char barrier_gate[] __attribute__((visibility("hidden")));
__asm__(HIDDEN_IN_ASSEMBLY("barrier_gate",
                           "endbr64\n .irp r, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n push %\\r\n .endr\n"
                           "lea 72(%rsp), %rdi\n lea meet_in_kernel(%rip), %rsi\n"
                           "call call_keeping_vectors\n"
                           ".irp r, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax\n pop %\\r\n .endr\n ret $16\n"));

static uint8_t *write_push(uint8_t *at, unsigned number) {
    if (number >= 8) *at++ = 0x41;
    *at++ = 0x50 | number % 8;
    return at;
}

static void replace(struct generated_barrier barrier, bool is_function, const void *library) {
    if (is_function) {
        void *ours = (void *)meet_as_function;
        memcpy(mempcpy(barrier.start, "\xff\x25\x00\x00\x00\x00", 6), &ours, sizeof ours); // jmp *0(%rip)
        return;
    }
    open_gate();
    uint8_t *at = write_push(write_push(barrier.start, barrier.count), barrier.meeting);
    uint8_t distance = barrier.start + barrier.size - (at + offsetof(struct call, way_back.gate));
    // call *2(%rip); jmp past the barrier
    memcpy(at, &(struct call){{0xff, 0x15, 2}, {{0xeb, distance}, barrier_gate, library}}, sizeof(struct call));
}

// oneDNN calls this once a function is complete, and before anything runs it.
static int protect_code(void *start, size_t length, int protection) {
    enum { RSI = 6, RDI = 7, RET = 0xc3 };
    int result = mprotect(start, length, protection);
    if (result || protection != (PROT_READ | PROT_WRITE | PROT_EXEC)) return result;
    const uint8_t *end = (uint8_t *)start + smaller(length, LARGEST_KERNEL);
    for (struct generated_barrier found = {.start = start}; find_barrier(found.start + found.size, end, &found);) {
        bool is_function = found.start == start && found.meeting == RDI && found.count == RSI &&
                           found.start + found.size < end && found.start[found.size] == RET;
        replace(found, is_function, __builtin_return_address(0));
    }
    return result;
}

void watch_for_onednns_barrier(const struct image *image) {
    if (folding_is_allowed) image_rewrite_import(image, "mprotect", (void *)protect_code);
}

#else

// Its barrier is another there.
void watch_for_onednns_barrier(const struct image *image) { (void)image; }

#endif
