#include "sizing/allocation.h"
#include "handover/variables.h"
#include "sizing/budget.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LAST_SLURM_STEP 0xfffffff0
#define SPACES " \t\r\n"

static const char *either(const char *name, const char *other) {
    return get_variable(name) ? get_variable(name) : get_variable(other);
}

// Its arguments are separated by zero bytes, and end with two.
static bool is_interactive_shell(const char *command) {
    static const char *const shells[] = {"bash", "sh", "dash", "zsh", "ksh", "csh", "tcsh", "fish", "tmux", "screen"};
    const char *name = strrchr(command, '/') ? strrchr(command, '/') + 1 : command + (*command == '-');
    bool is_shell = false, has_operand = false, is_asked = false;
    for (size_t i = 0; i < COUNT_OF(shells); i++) is_shell |= strcmp(name, shells[i]) == 0;
    for (const char *word = command; *(word += strlen(word) + 1);) {
        has_operand |= *word != '-';
        is_asked |= strcmp(word, "-i") == 0;
    }
    return is_shell && (is_asked || !has_operand);
}

bool is_in_sruns_shell(const char *root) {
    const char *task = get_variable("SLURM_LOCALID");
    if (!get_variable("SLURM_PTY_PORT") || (task && strcmp(task, "0"))) return false;
    // The tasks of an srun inside that shell inherit the variable.
    char path[PATH_MAX], command[1024] = "";
    snprintf(path, sizeof path, "%s/proc/%u/cmdline", root, count_in("SLURM_TASK_PID"));
    read_text_file(path, command, sizeof command - 1);
    return !*command || is_interactive_shell(command);
}

static bool holds_several_tasks(const char *root) {
    const char *step = either("SLURM_STEP_ID", "SLURM_STEPID"), *tasks = either("SLURM_TASKS_PER_NODE", "SLURM_NTASKS");
    bool is_numbered = step && *step >= '0' && *step <= '9';
    bool is_step =
        is_numbered ? strtoull(step, NULL, 10) < LAST_SLURM_STEP : get_variable("SLURM_STEP_TASKS_PER_NODE") != NULL;
    if (is_step && !is_in_sruns_shell(root)) return false;
    if (!tasks) tasks = get_variable("SLURM_STEP_TASKS_PER_NODE");
    char here[32] = "";
    if (tasks) snprintf(here, sizeof here, "%.*s", (int)strcspn(tasks, ",("), tasks);
    return parse_count(here) > 1;
}

static unsigned slurm(const char *root) {
    unsigned task = count_in("SLURM_CPUS_PER_TASK"), node = count_in("SLURM_CPUS_ON_NODE");
    return node && (!task || holds_several_tasks(root)) ? node : task;
}

// The slots of this host in a list, and of its first, which stands in where a container has another name.
struct tally {
    char own_name[HOST_NAME_MAX + 2], first_name[256];
    uint64_t own, first;
};

static struct tally start_tally(const char *root) {
    struct tally tally = {0};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/sys/kernel/hostname", root);
    read_text_file(path, tally.own_name, sizeof tally.own_name);
    tally.own_name[strcspn(tally.own_name, "." SPACES)] = '\0';
    return tally;
}

static void add_row(struct tally *tally, char *host, const char *slots_text) {
    unsigned slots = slots_text ? parse_count(slots_text) : 1;
    host[strcspn(host, ".")] = '\0';
    if (!*tally->first_name) snprintf(tally->first_name, sizeof tally->first_name, "%s", host);
    if (strcmp(host, tally->own_name) == 0) tally->own += slots;
    if (strcmp(host, tally->first_name) == 0) tally->first += slots;
}

static unsigned slots_here(const struct tally *tally) {
    return (unsigned)smaller(tally->own ? tally->own : tally->first, MAX_CPUS);
}

static unsigned slots_in_file(const char *root, const char *variable) {
    const char *name = get_variable(variable);
    if (!name || !*name) return 0;
    char path[PATH_MAX], *line = NULL, *rest;
    snprintf(path, sizeof path, "%s%s", root, name);
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    struct tally tally = start_tally(root);
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        char *host = strtok_r(line, SPACES, &rest);
        if (host) add_row(&tally, host, strtok_r(NULL, SPACES, &rest));
    }
    free(line);
    fclose(file);
    return slots_here(&tally);
}

static unsigned slots_in_variable(const char *root, const char *variable) {
    const char *value = get_variable(variable);
    char *words = value ? strdup(value) : NULL, *rest;
    if (!words) return 0;
    struct tally tally = start_tally(root);
    for (char *host = strtok_r(words, SPACES, &rest); host; host = strtok_r(NULL, SPACES, &rest))
        add_row(&tally, host, strtok_r(NULL, SPACES, &rest));
    free(words);
    return slots_here(&tally);
}

static unsigned grid_engine(const char *root) {
    unsigned slots = slots_in_file(root, "PE_HOSTFILE");
    return slots ? slots : count_in("NSLOTS");
}

static unsigned lsf(const char *root) {
    unsigned slots = slots_in_variable(root, "LSB_MCPU_HOSTS"), bound = 1;
    if (!slots) slots = count_in("LSB_DJOB_NUMPROC");
    for (const char *list = get_variable("LSB_BIND_CPU_LIST"); list && *list; list++) bound += *list == ',';
    return slots && bound > slots ? bound : slots;
}

static unsigned pbs(const char *root) {
    unsigned lines = slots_in_file(root, "PBS_NODEFILE"), per_node = count_in("PBS_NUM_PPN");
    if (per_node) return lines > per_node ? lines : per_node;
    return get_variable("NCPUS") ? 0 : lines;
}

unsigned allocated_cpus(const char *root) {
    unsigned cpus = slurm(root);
    if (!cpus) cpus = grid_engine(root);
    if (!cpus) cpus = lsf(root);
    return cpus ? cpus : pbs(root);
}
