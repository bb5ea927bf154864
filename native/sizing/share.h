// This process's part of the budget when it is one of several workers, and with UNSPIN_PIN its cores.
//
// UNSPIN_SHARE=N@HOST limits a worker and its descendants to N threads; on another host it means nothing.
// UNSPIN_RANKS names the ranks that are already counted in it. UNSPIN_WORKERS divides it further, until a launcher's
// ranks or a pool's workers turn out to be those workers and it is removed.
#pragma once

#include "base/system.h"

// UNSPIN_THREADS=keep, or unspin is turned off.
bool counts_are_kept(void);

// Works out a rank's share. Runs before main, so that interpreters and shells pass the result on.
void claim_share(void);

// Under `--workers N --pin`, pins a process that no launcher has numbered to a free place, and its forks likewise.
void pin_unnumbered_worker(void);

// Takes the share, and with --pin the cores, of one of `count` workers that were forked from this process's parent.
void become_worker(unsigned count);

// The threads that this process may use: UNSPIN_THREADS, or else its share of its budget.
EXPORT int unspin_share(void);

// The count that its pools start with: that share, or fewer where the address space would not hold their threads.
EXPORT int unspin_budget(void);

// Pins this process as worker `index` of `count`.
EXPORT void unspin_pin(int index, int count);
