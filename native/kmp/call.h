// Calls whose number of arguments is known only at run time: a region takes one for each shared variable.
#pragma once

#include "base/system.h"

#include <stdarg.h>

#define REGISTER_WORDS 6

// Calls function(first, second, words[0], ..., words[count - 1]). `words` has room for at least REGISTER_WORDS.
void call_with_words(void *function, const void *first, const void *second, void *const *words, size_t count);

// In a variadic function whose last named parameter is `body`: declares `words` with that and then `count` arguments.
#define COLLECT_WORDS(words, body, count)                                                                              \
    void *words[1 + (count) + REGISTER_WORDS];                                                                         \
    words[0] = body;                                                                                                   \
    va_list arguments;                                                                                                 \
    va_start(arguments, body);                                                                                         \
    for (int32_t i = 1; i <= (count); i++) words[i] = va_arg(arguments, void *);                                       \
    va_end(arguments)
