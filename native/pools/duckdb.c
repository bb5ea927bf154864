#include "pools/duckdb.h"
#include "handover/variables.h"
#include "sizing/budget.h"
#include "sizing/counts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CPUS "SLURM_CPUS_ON_NODE"
#define MEMORY "SLURM_MEM_PER_NODE"

// Its own choice is the machine's CPUs, or fewer under a quota. 0 where that stands.
static unsigned our_count(void) {
    if (counts_are_kept()) return 0;
    unsigned count = own_startable_counts().other, theirs = count_in(CPUS);
    if (!theirs) theirs = tighter((unsigned)sysconf(_SC_NPROCESSORS_ONLN), quota_threads(""));
    return count < theirs || counts_are_chosen() ? count : 0;
}

// It would multiply the job's memory for each CPU by our count.
static uint64_t jobs_megabytes(void) {
    return get_variable(MEMORY) || !our_count() ? 0 : (uint64_t)count_in("SLURM_MEM_PER_CPU") * count_in(CPUS);
}

static char *getenv_for_duckdb(const char *name) {
    static THREAD_LOCAL char texts[2][24];
    bool is_cpus = strcmp(name, CPUS) == 0;
    uint64_t answer = is_cpus ? our_count() : strcmp(name, MEMORY) == 0 ? jobs_megabytes() : 0;
    if (!answer) return getenv(name);
    snprintf(texts[is_cpus], sizeof *texts, "%lu", (unsigned long)answer);
    return texts[is_cpus];
}

void size_if_duckdb(const struct image *image) {
    if (strstr(image_file_name(image), "duckdb") || image_find(image, "duckdb_open", NULL))
        image_rewrite_import(image, "getenv", getenv_for_duckdb);
}
