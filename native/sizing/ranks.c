#include "sizing/ranks.h"
#include "handover/variables.h"
#include "sizing/allocation.h"
#include "sizing/budget.h"
#include "sizing/gnu_parallel.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_WRAPPERS 16

static const struct {
    const char *index, *count;
    const char *witness; // set by this launcher alone, where scripts also set the other two
} variables[LAUNCHER_COUNT] = {
    [SRUN] = {"SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE", "SLURM_NODEID"},
    [OPEN_MPI] = {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    [HYDRA] = {"MPI_LOCALRANKID", "MPI_LOCALNRANKS", "MPI_LOCALRANKID"},
    [MVAPICH] = {"MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"},
    [TORCHRUN] = {"LOCAL_RANK", "LOCAL_WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
};

// Slurm lists a count for each node, with runs compressed: 4(x2),3.
static unsigned tasks_on_node(const char *list, unsigned long node) {
    char *text = (char *)list;
    while (*text >= '0' && *text <= '9') {
        unsigned long tasks = strtoul(text, &text, 10), nodes = 1;
        if (strncmp(text, "(x", 2) == 0) nodes = strtoul(text + 2, &text, 10);
        if (node < nodes) return tasks <= MAX_CPUS ? (unsigned)tasks : 0;
        node -= nodes;
        text += strspn(text, "),");
    }
    return 0;
}

static FILE *open_process_file(pid_t process, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)process, name);
    return fopen(path, "re");
}

// Whether one of the strings in a process's `environ` or `cmdline` passes a test. False if it cannot be read.
static bool any_string(pid_t process, const char *file_name, bool (*test)(const char *, const char *),
                       const char *wanted) {
    FILE *file = open_process_file(process, file_name);
    if (!file) return false;
    char *text = NULL;
    size_t size = 0;
    bool found = false;
    while (!found && getdelim(&text, &size, '\0', file) > 0) found = test(text, wanted);
    free(text);
    fclose(file);
    return found;
}

static bool contains(const char *text, const char *part) { return strstr(text, part) != NULL; }

static bool started_with(pid_t process, const char *name) { return any_string(process, "environ", has_name, name); }

static pid_t parent_of(pid_t process) {
    char path[64], status[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", (int)process);
    read_text_file(path, status, sizeof status);
    const char *name_end = strrchr(status, ')');
    return name_end && strlen(name_end) > 4 ? (pid_t)strtol(name_end + 4, NULL, 10) : 0;
}

static unsigned cpus_of(pid_t process) {
    cpu_mask mask = {0};
    return process > 0 && sched_getaffinity(process, sizeof mask, (cpu_set_t *)&mask) == 0 ? mask_count(&mask) : 0;
}

bool has_left_parallel(void) {
    pid_t parallel = (pid_t)count_in("PARALLEL_PID"), process = getppid();
    for (int depth = 0; parallel && depth < MAX_WRAPPERS && process > 0 && process != parallel; depth++)
        process = parent_of(process);
    return parallel && process <= 0;
}

static bool read_job(struct rank *rank) {
    pid_t parallel = (pid_t)count_in("PARALLEL_PID");
    unsigned slot = count_in("PARALLEL_JOBSLOT");
    if (!parallel || !slot || has_left_parallel()) return false;
    *rank = (struct rank){GNU_PARALLEL, slot - 1, parallel_slots(parallel, cpus_of(parallel)), parallel};
    return rank->index < rank->count;
}

bool read_rank(enum launcher launcher, struct rank *rank) {
    if (launcher == GNU_PARALLEL) return read_job(rank);
    const char *index = get_variable(variables[launcher].index), *count = get_variable(variables[launcher].count);
    const char *witness = get_variable(variables[launcher].witness);
    if (!index || !count || !witness || (launcher == SRUN && is_in_sruns_shell(""))) return false;
    unsigned ranks = launcher == SRUN ? tasks_on_node(count, parse_count(witness)) : parse_count(count);
    *rank = (struct rank){launcher, parse_count(index), ranks, 0};
    return rank->index < rank->count;
}

// The nearest ancestor that is not itself part of this rank.
static pid_t find_launcher(enum launcher launcher) {
    pid_t process = getppid();
    for (int depth = 0; depth < MAX_WRAPPERS && started_with(process, variables[launcher].witness); depth++)
        process = parent_of(process);
    return process;
}

struct launch inspect_launcher(const struct rank *rank) {
    // slurmstepd belongs to root, and its mask is not the step's.
    if (rank->launcher == SRUN) return (struct launch){.cpus = parse_count(get_variable("SLURM_CPUS_ON_NODE"))};
    pid_t process = rank->parallel ? rank->parallel : find_launcher(rank->launcher);
    struct launch launch = {.cpus = cpus_of(process), .saw_workers = started_with(process, "UNSPIN_WORKERS")};
    // A program that calls torch's launcher as a library may have set the variable itself.
    launch.chose_one_thread = rank->launcher == TORCHRUN && !started_with(process, "OMP_NUM_THREADS") &&
                              (any_string(process, "cmdline", contains, "torchrun") ||
                               any_string(process, "cmdline", contains, "torch.distributed."));
    return launch;
}
