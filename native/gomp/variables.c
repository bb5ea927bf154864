#include "gomp/variables.h"
#include "sizing/address_space.h"
#include "wait/waiting.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPIN_FOREVER_NS (UINT64_MAX / 4)
#define NS_PER_SPIN 10 // libgomp's own estimate of one turn

static const char *skip_space(const char *text) { return text + strspn(text, " \t\n\r\f\v"); }

// These three take an item and the space around it, or leave the text alone.
static bool take_word(const char **text, const char *word) {
    const char *start = skip_space(*text);
    if (strncasecmp(start, word, strlen(word))) return false;
    *text = skip_space(start + strlen(word));
    return true;
}

static bool take_number(const char **text, uint64_t *number) {
    const char *start = skip_space(*text);
    start += *start == '+';
    if (*start < '0' || *start > '9') return false;
    char *end;
    *number = strtoull(start, &end, 10);
    *text = skip_space(end);
    return true;
}

static int take_count(const char **text) {
    uint64_t count;
    return take_number(text, &count) && count <= INT_MAX ? (int)count : 0;
}

static int take_binding(const char **text) {
    if (take_word(text, "master") || take_word(text, "primary")) return BIND_PRIMARY;
    return take_word(text, "close") ? BIND_CLOSE : take_word(text, "spread") ? BIND_SPREAD : 0;
}

static bool is_word(const char *text, const char *word) { return text && take_word(&text, word) && !*text; }

// False if the list is valid but too long for us.
static bool read_list(const char *name, int (*take_item)(const char **), struct level_list *list) {
    const char *text = getenv(name);
    if (!text) return true;
    unsigned length = 0;
    do {
        int value = take_item(&text);
        if (!value) return true;
        if (length == MAX_LISTED_LEVELS) return false;
        list->values[length++] = value;
    } while (take_word(&text, ","));
    if (!*text) list->length = length;
    return true;
}

static uint64_t read_spin_ns(void) {
    const char *count = getenv("GOMP_SPINCOUNT"), *policy = getenv("OMP_WAIT_POLICY");
    if (is_word(count, "infinite") || is_word(count, "infinity")) return SPIN_FOREVER_NS;
    uint64_t turns;
    if (count && take_number(&count, &turns)) {
        double scale = take_word(&count, "k")   ? 1e3
                       : take_word(&count, "m") ? 1e6
                       : take_word(&count, "g") ? 1e9
                       : take_word(&count, "t") ? 1e12
                                                : 1;
        double spin_ns = (double)turns * scale * NS_PER_SPIN;
        if (!*count) return spin_ns < (double)SPIN_FOREVER_NS ? (uint64_t)spin_ns : SPIN_FOREVER_NS;
    }
    return is_word(policy, "active") ? SPIN_FOREVER_NS : is_word(policy, "passive") ? 0 : SPIN_ADAPTIVELY;
}

bool read_variables(struct host *host) {
    static const char *const stack_variables[] = {"OMP_STACKSIZE", "GOMP_STACKSIZE", "OMP_STACKSIZE_ALL"};
    for (size_t i = 0; i < COUNT_OF(stack_variables) && !host->front.stack_size; i++)
        host->front.stack_size = parse_stack_size(getenv(stack_variables[i]));
    host->front.spin_ns = read_spin_ns();
    return read_list("OMP_NUM_THREADS", take_count, &host->threads_by_level) &&
           read_list("OMP_PROC_BIND", take_binding, &host->binding_by_level) &&
           !is_word(getenv("OMP_DISPLAY_AFFINITY"), "true");
}
