#include "ggml/default_count.h"
#include "handover/handover.h"
#include "handover/variables.h"
#include "sizing/budget.h"
#include "sizing/counts.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define COUNT "LLAMA_ARG_THREADS"

// It would warn that the option overrides the variable.
static bool has_option(char *const *arguments) {
    while (*arguments && strcmp(*arguments, "-t") && strcmp(*arguments, "--threads")) arguments++;
    return *arguments;
}

static unsigned hosts_cores(void) {
    char list[256];
    cpu_mask online = {0};
    if (read_text_file("/sys/devices/system/cpu/online", list, sizeof list)) add_cpu_list(&online, list);
    return count_cores("", &online);
}

void size_if_llama(const struct image *image) {
    if (image->path[0] || strncmp(program_invocation_short_name, "llama-", strlen("llama-"))) return;
    char *const *arguments = starting_arguments();
    if (!arguments || has_option(arguments) || get_variable(COUNT) || counts_are_kept()) return;
    unsigned count = own_counts().other;
    if (!counts_are_chosen() && count >= hosts_cores()) return;
    char value[16];
    snprintf(value, sizeof value, "%u", count);
    add_default(COUNT, value);
}
