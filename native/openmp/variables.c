#include "openmp/variables.h"
#include "team/front.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *skip_space(const char *text) { return text + strspn(text, " \t\n\r\f\v"); }

bool take_word(const char **text, const char *word) {
    const char *start = skip_space(*text);
    if (strncasecmp(start, word, strlen(word))) return false;
    *text = skip_space(start + strlen(word));
    return true;
}

bool take_number(const char **text, uint64_t *number) {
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

bool is_word(const char *text, const char *word) { return text && take_word(&text, word) && !*text; }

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

bool read_level_lists(struct level_list *threads, struct level_list *bindings) {
    return read_list("OMP_NUM_THREADS", take_count, threads) && read_list("OMP_PROC_BIND", take_binding, bindings);
}
