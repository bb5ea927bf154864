// Whether our threads lose time waiting for a CPU. Waiting and folding both act on this.
//
// Each thread judges by the kernel's count of its time in a run queue, which holds whatever group or container the
// competitor is in, and includes throttling. Where there is no such count, as under gVisor, it judges by its absences:
// jumps of the clock while it spun, and late wake-ups. Those alone would also blame a hypervisor's pauses.
#pragma once

#include "base/system.h"

// The calling thread was kept from running for about so long.
void contention_note_absence(uint64_t length_ns);

// Brings the calling thread's evidence up to date, which costs nothing unless that is due. Says whether it has lately
// lost time.
bool cpu_is_contended(uint64_t now_ns);

// The same for an idle worker, from the weaker evidence of its CPU time. It opens no file, because the program's serial
// code may be running, and may count on a descriptor's number being free.
bool cpu_seems_contended(uint64_t now_ns);

// The last verdict.
bool cpu_was_contended(uint64_t now_ns);

// Whether any thread of this process has.
bool machine_is_crowded(uint64_t now_ns);

// When the latest such loss began, or 0.
uint64_t latest_loss_ns(void);
