// Reads OpenMP's environment variables, where a runtime has no function that tells what it made of them.
#pragma once

#include "base/system.h"
#include "base/tables.h"

// A variable such as OMP_NUM_THREADS=4,2, which has a value for each level of nesting.
struct level_list {
    unsigned length;
    int values[MAX_LISTED_LEVELS];
};

static inline int value_at_level(const struct level_list *list, unsigned level, int otherwise) {
    return level < list->length ? list->values[level] : otherwise;
}

// A list stays empty unless its variable is valid. False if one is valid but too long for us.
bool read_level_lists(struct level_list *threads, struct level_list *bindings);

// These two take an item and the space around it, or leave the text alone.
bool take_word(const char **text, const char *word);
bool take_number(const char **text, uint64_t *number);

// Whether the text, which may be null, is that word in either case.
bool is_word(const char *text, const char *word);
