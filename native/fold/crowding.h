// How many threads one caller can keep running at once, given its mask, its quota and whoever else wants the CPUs.
//
// The number falls on evidence: the machine has more runnable threads than room, and ours have waited for a CPU or met
// another caller's. It rises when the machine shows room, later after each try that failed. Every process does the
// same, so they find a balance with no one in charge.
#pragma once

#include "base/system.h"

// The caller's own, and zero at first.
struct crowding {
    unsigned cpus;  // by the mask and the quota
    unsigned limit; // at most `cpus`
    bool is_hindered;

    // Set by the caller between looks.
    unsigned most_threads; // that it has used
    unsigned most_rivals;  // other callers of this process that it has met in regions

    unsigned mask_cpus, machine_cpus;
    uint64_t looked_ns, next_look_ns, next_survey_ns;
    uint64_t cost_ns; // of a look
    uint64_t narrowed_ns, widened_ns, retry_ns, back_off_ns;
    uint64_t known_loss_ns; // the latest, as of the last look
    bool is_widening;       // by tries that have not failed
};

bool crowding_is_due(const struct crowding *crowding, uint64_t now_ns);

// Notes that so many other callers are in regions now.
void crowding_meet_rivals(struct crowding *crowding, unsigned rivals);

// `awake` counts the caller's threads that are runnable, itself included.
void crowding_look(struct crowding *crowding, uint64_t now_ns, unsigned awake);
