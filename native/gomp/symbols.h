// Defines the functions that we export, and lists them as it does so.
//
// Each is a non-default version (name@VERSION, not @@): imports that were linked to libgomp bind to it, while dlsym
// probes and weak imports do not see it. mkl-service, for one, changes course when it finds an OpenMP runtime.
#pragma once

#include "base/system.h"

struct symbol {
    const char *name, *version;
    void *ours;
    bool starts_region;
} __attribute__((aligned(32)));

extern const struct symbol first_symbol[] __asm__("__start_unspin_symbols") __attribute__((visibility("hidden")));
extern const struct symbol symbols_end[] __asm__("__stop_unspin_symbols") __attribute__((visibility("hidden")));

#define DEFINE_SYMBOL(name, version, starts_region, result, ...)                                                       \
    EXPORT result entry_##name(__VA_ARGS__);                                                                           \
    __asm__(".symver entry_" #name "," #name "@" version);                                                             \
    static struct symbol symbol_##name                                                                                 \
        __attribute__((used, section("unspin_symbols"))) = {#name, version, (void *)entry_##name, starts_region};      \
    result entry_##name(__VA_ARGS__)

// Unwraps a list that a macro was given in parentheses.
#define SPREAD(...) __VA_ARGS__

#define ENTRY(name, version, result, ...) DEFINE_SYMBOL(name, version, false, result, __VA_ARGS__)
#define REGION_ENTRY(name, version, ...) DEFINE_SYMBOL(name, version, true, void, __VA_ARGS__)

// In a client's notes: it imports this symbol (or one of the few that share the bit).
static inline uint64_t symbol_bit(const struct symbol *symbol) { return (uint64_t)1 << (symbol - first_symbol) % 63; }
