// Calls whose number of arguments is known only at run time: a region takes one for each shared variable.
#pragma once

#include "base/system.h"

#if defined(__x86_64__)
#define CAN_CALL_WITH_WORDS true
#else
#define CAN_CALL_WITH_WORDS false
#endif

#define REGISTER_WORDS 6

// Calls function(first, second, words[0], ..., words[count - 1]). `words` has room for at least REGISTER_WORDS.
void call_with_words(void *function, const void *first, const void *second, void *const *words, size_t count);
