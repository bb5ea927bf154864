// Recognises a process that srun, mpirun, torchrun or GNU parallel started as one of several ranks on this node.
#pragma once

#include "base/system.h"

#include <sys/types.h>

enum launcher { SRUN, OPEN_MPI, HYDRA, MVAPICH, TORCHRUN, GNU_PARALLEL, LAUNCHER_COUNT }; // outermost first

static inline bool is_mpi(enum launcher launcher) { return launcher < TORCHRUN; }

struct rank {
    enum launcher launcher;
    unsigned index, count; // on this node
    pid_t parallel;        // GNU parallel's process, or 0
};

// False unless the environment holds this launcher's variables.
bool read_rank(enum launcher launcher, struct rank *rank);

// Whether this process has a GNU parallel job's variables without descending from that parallel.
bool has_left_parallel(void);

// What can be learnt from the launcher's own process.
struct launch {
    unsigned cpus;         // that it divides among the ranks; 0 if unknown
    bool saw_workers;      // UNSPIN_WORKERS was given to the launcher, and so counts these ranks
    bool chose_one_thread; // OMP_NUM_THREADS=1 is its default, and not the user's setting
};

struct launch inspect_launcher(const struct rank *rank);
