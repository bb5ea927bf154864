#include "sizing/pinning.h"
#include "sizing/budget.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_NODES 1024
#define MAX_PLACES 65536

struct node {
    cpu_mask cpus;
    unsigned cores, workers;
};

static void narrow(cpu_mask *mask, const cpu_mask *to) {
    for (size_t i = 0; i < COUNT_OF(mask->words); i++) mask->words[i] &= to->words[i];
}

static bool read_node(const char *root, unsigned number, const cpu_mask *allowed, struct node *node) {
    char path[PATH_MAX], list[4096];
    snprintf(path, sizeof path, "%s/sys/devices/system/node/node%u/cpulist", root, number);
    read_text_file(path, list, sizeof list);
    add_cpu_list(&node->cpus, list);
    narrow(&node->cpus, allowed);
    node->cores = count_cores(root, &node->cpus);
    return node->cores > 0;
}

// The nodes that hold an allowed CPU, or one for the whole mask where the kernel lists none.
static struct node *read_nodes(const char *root, const cpu_mask *allowed, unsigned *count) {
    char path[PATH_MAX], list[4096];
    snprintf(path, sizeof path, "%s/sys/devices/system/node/online", root);
    read_text_file(path, list, sizeof list);
    cpu_mask online = {0};
    add_cpu_list(&online, list);
    struct node *nodes = allocate((mask_count(&online) + 1) * sizeof *nodes);
    *count = 0;
    for (unsigned number = 0; number < MAX_NODES; number++)
        if (mask_has(&online, number)) *count += read_node(root, number, allowed, &nodes[*count]);
    if (!*count) nodes[(*count)++] = (struct node){*allowed, count_cores(root, allowed), 0};
    return nodes;
}

// Cores `first` up to, but without, `end` of a node.
static cpu_mask take_cores(const char *root, const struct node *node, unsigned first, unsigned end) {
    cpu_mask seen = {0}, taken = {0};
    for (unsigned cpu = 0, core = 0; cpu < MAX_CPUS && core < end; cpu++) {
        if (!mask_has(&node->cpus, cpu) || mask_has(&seen, cpu)) continue;
        add_core(root, &seen, cpu);
        if (core++ >= first) add_core(root, &taken, cpu);
    }
    narrow(&taken, &node->cpus);
    return taken;
}

cpu_mask cpus_of_worker(const char *root, const cpu_mask *allowed, unsigned index, unsigned count) {
    unsigned node_count;
    struct node *nodes = read_nodes(root, allowed, &node_count), *node;
    count = tighter(count, MAX_PLACES);
    index %= count;
    // Each worker counts towards the node that would give it the most cores. Neighbours then share a node.
    for (unsigned worker = 0; worker < count; worker++) {
        struct node *best = nodes;
        for (node = nodes + 1; node < nodes + node_count; node++)
            if (node->cores * (best->workers + 1) > best->cores * (node->workers + 1)) best = node;
        best->workers++;
    }
    for (node = nodes; index >= node->workers; node++) index -= node->workers;
    bool crowded = node->workers > node->cores;
    unsigned first = crowded ? index % node->cores : index * node->cores / node->workers;
    cpu_mask cpus = take_cores(root, node, first, crowded ? first + 1 : (index + 1) * node->cores / node->workers);
    free(nodes);
    return cpus;
}

void pin_process(const cpu_mask *cpus) {
    set_affinity(cpus);
    DIR *threads = opendir("/proc/self/task");
    if (!threads) return;
    for (struct dirent *entry; (entry = readdir(threads));) {
        pid_t thread = (pid_t)parse_count(entry->d_name);
        if (thread) sched_setaffinity(thread, sizeof *cpus, (const cpu_set_t *)cpus);
    }
    closedir(threads);
}

// A place is a lock on one byte of an empty file. The kernel frees it with its process, and fork does not pass it on.
unsigned take_free_place(const cpu_mask *allowed, unsigned count) {
    char path[64];
    snprintf(path, sizeof path, "/dev/shm/unspin-places-%u", (unsigned)geteuid());
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    uint32_t layout = count;
    for (unsigned cpu = 0; cpu < MAX_CPUS; cpu++)
        if (mask_has(allowed, cpu)) layout = layout * 16777619 + cpu + 1;
    for (unsigned place = 0; file >= 0 && place < MAX_PLACES; place++) {
        struct flock lock = {.l_type = F_WRLCK, .l_start = (off_t)layout * MAX_PLACES + place, .l_len = 1};
        if (fcntl(file, F_SETLK, &lock) == 0) return place % count;
    }
    return (unsigned)getpid() % count;
}
