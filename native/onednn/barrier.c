#include "onednn/barrier.h"
#include "fold/hindrances.h"
#include "loader/loader.h"
#include "team/parking.h"
#include "team/tree.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#if defined(__x86_64__)

// Code that has this barrier inlined would not wake a sleeper.
#define LONGEST_SLEEP_NS (1000 * 1000)

struct meeting {
    _Atomic uint64_t arrivals;
    char padding[56];
    _Atomic uint64_t sense; // all its bits flip as the last one arrives
};

// What `meet_in_part` does, but for the waiting.
static const char known_code[] = "\x48\x83\xfe\x01\x76\x33\x50\x48\x8b\x47\x40\x50\xb8\x01\x00\x00\x00\xf0\x48\x0f"
                                 "\xc1\x07\x48\x83\xc0\x01\x48\x39\xf0\x58\x75\x10\x48\xc7\x07\x00\x00\x00\x00\x48"
                                 "\xf7\xd0\x48\x89\x47\x40\xeb\x08\xf3\x90\x48\x3b\x47\x40\x74\xf8\x58\xc3";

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

static void meet(struct meeting *meeting, size_t count) {
    if (count <= 1) return;
    struct member *member = current_member;
    // Otherwise oneDNN's team may be one that its runtime runs, inside a region of ours.
    const struct client *client = member ? loader_client_at(member->team->code) : NULL;
    if (!client || client != loader_client_at(__builtin_return_address(0))) member = NULL;
    if (member && count == member->job.size)
        tree_barrier(member);
    else
        meet_in_part(meeting, count, member);
}

// oneDNN calls this once a function is complete, and before anything runs it.
static int protect_code(void *start, size_t length, int protection) {
    int result = mprotect(start, length, protection);
    bool is_generated =
        !result && protection == (PROT_READ | PROT_WRITE | PROT_EXEC) && length >= sizeof known_code - 1;
    if (!is_generated || memcmp(start, known_code, sizeof known_code - 1)) return result;
    void *ours = (void *)meet;
    memcpy(start, "\xff\x25\x00\x00\x00\x00", 6); // jmp *0(%rip)
    memcpy((char *)start + 6, &ours, sizeof ours);
    return result;
}

void watch_for_onednns_barrier(const struct image *image) {
    if (folding_is_allowed) image_rewrite_import(image, "mprotect", (void *)protect_code);
}

#else

// Its barrier is another there.
void watch_for_onednns_barrier(const struct image *image) { (void)image; }

#endif
