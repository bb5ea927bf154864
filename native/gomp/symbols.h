// Defines the functions that we export, and lists them as it does so.
//
// Each is a non-default version (name@VERSION, not @@): imports that were linked to libgomp bind to it, while dlsym
// probes do not see it. mkl-service, for one, changes course when it finds an OpenMP runtime. Most are also in the
// library's first version, which is LLVM's and Intel's, and which imports without a version take too.
#pragma once

#include "base/jump.h"
#include "gcc/entries/serve.h"

struct symbol {
    const char *name, *version;
    void *ours;
    bool starts_region, is_in_first_version;
} __attribute__((aligned(32)));

extern const struct symbol first_symbol[] __asm__("__start_unspin_symbols") __attribute__((visibility("hidden")));
extern const struct symbol symbols_end[] __asm__("__stop_unspin_symbols") __attribute__((visibility("hidden")));

#define IN_FIRST_VERSION_true(name)                                                                                    \
    IN_ASSEMBLY("entry_any_" name, JUMP_AS_CHOSEN("choose_unless_stray", "symbol_" name))                              \
    ".symver entry_any_" name "," name "@VERSION"
#define IN_FIRST_VERSION_false(name) ""

#define DEFINE_SYMBOL(name, version, starts_region, is_in_first_version, result, ...)                                  \
    EXPORT result entry_##name(__VA_ARGS__);                                                                           \
    __asm__(".symver entry_" #name "," #name "@" version "\n" IN_FIRST_VERSION_##is_in_first_version(#name));          \
    static struct symbol symbol_##name __attribute__((used, section("unspin_symbols"))) = {                            \
        #name, version, (void *)entry_##name, starts_region, is_in_first_version};                                     \
    result entry_##name(__VA_ARGS__)

#define ENTRY(name, version, result, ...) DEFINE_SYMBOL(name, version, false, true, result, __VA_ARGS__)
#define REGION_ENTRY(name, version, result, ...) DEFINE_SYMBOL(name, version, true, true, result, __VA_ARGS__)
// For a name that means another function in its other versions.
#define EXACT_ENTRY(name, version, result, ...) DEFINE_SYMBOL(name, version, false, false, result, __VA_ARGS__)

// In a client's notes: it imports this symbol (or one of the few that share the bit).
static inline uint64_t symbol_bit(const struct symbol *symbol) { return (uint64_t)1 << (symbol - first_symbol) % 62; }
// Likewise: its own regions pass through, though its runtime's others do not.
#define CLIENT_KEEPS_ITS_RUNTIME ((uint64_t)1 << 62)
