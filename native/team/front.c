#include "team/front.h"

static _Atomic uint64_t users_of_workers;

unsigned front_number(void) {
    static unsigned count;
    return count++;
}

static uint64_t bit_of(const struct front *front) { return (uint64_t)1 << front->number % 64; }

void front_note_workers(const struct front *front) { users_of_workers |= bit_of(front); }

bool front_has_used_workers(const struct front *front) { return users_of_workers & bit_of(front); }

bool other_fronts_have_used_workers(const struct front *front) { return users_of_workers & ~bit_of(front); }

void fronts_after_fork(void) { users_of_workers = 0; }
