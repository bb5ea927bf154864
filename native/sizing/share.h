// This process's part of the budget when it is one of several workers, and with UNSPIN_PIN its cores.
//
// UNSPIN_SHARE=N@HOST gives a worker and its descendants N CPUs; on another host it means nothing. Their pools may keep
// up to UNSPIN_MOST_THREADS threads where that is cheap (counts.h). Without that variable, none has more than N.
// UNSPIN_RANKS names the ranks that are already counted in it. UNSPIN_WORKERS divides it further, until a launcher's
// ranks or a pool's workers turn out to be those workers and it is removed.
#pragma once

#include "base/system.h"

enum { FEWEST_IN_A_TEAM = 2 };

struct share {
    unsigned cpus; // the threads that can run at once
    unsigned most; // the threads that a pool may have; never fewer
};

// UNSPIN_THREADS=keep, or unspin is turned off.
bool counts_are_kept(void);

// Works out a rank's share. Runs before main, so that interpreters and shells pass the result on.
void claim_share(void);

// Under `--workers N --pin`, pins a process that no launcher has numbered to a free place, and its forks likewise.
void pin_unnumbered_worker(void);

// Takes the share, and with --pin the cores, of one of `count` workers that were forked from this process's parent.
void become_worker(unsigned count);

struct share own_share(void);
struct share divide_share(struct share whole, unsigned workers);

// Whether a scheduler gave the job fewer CPUs than these cores. Only the counts keep it to those.
bool has_narrower_allocation(unsigned cores);

// Pins this process as worker `index` of `count`.
EXPORT void unspin_pin(int index, int count);
