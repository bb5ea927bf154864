// Defines the functions that stand in for those of LLVM's or Intel's runtime, and lists them as it does so.
//
// None is exported. MKL's imports have no version, so an export that they could bind to would also be found by probes
// such as mkl-service's. imports.h points each library's import table here instead.
#pragma once

#include "base/system.h"

struct entry {
    const char *name;
    void *ours;
    void *theirs; // null where the runtime lacks it
} __attribute__((aligned(32)));

extern struct entry first_entry[] __asm__("__start_unspin_kmp") __attribute__((visibility("hidden")));
extern struct entry entries_end[] __asm__("__stop_unspin_kmp") __attribute__((visibility("hidden")));

#define KMP_ENTRY(name, result, ...)                                                                                   \
    static result ours_##name(__VA_ARGS__);                                                                            \
    static struct entry listed_##name                                                                                  \
        __attribute__((used, section("unspin_kmp"))) = {#name, (void *)ours_##name, NULL};                             \
    static result ours_##name(__VA_ARGS__)

#define KMP_THEIRS(name) ((__typeof__(&ours_##name))listed_##name.theirs)

// Unwraps a list that a macro was given in parentheses.
#define UNWRAP(...) __VA_ARGS__

// The compiler's description of a construct.
struct location {
    int32_t reserved, flags;
};

// How most __kmpc_ functions begin. `thread` is the runtime's own number for the calling thread.
#define SITE const struct location *location, int32_t thread

// An entry that evaluates `action` for the `member` of one of our teams, and is the runtime's own outside them.
#define IN_TEAM(name, result, parameters, arguments, action)                                                           \
    KMP_ENTRY(name, result, UNWRAP parameters) {                                                                       \
        struct member *member = kmp_member();                                                                          \
        return likely(member) ? (result)(action) : KMP_THEIRS(name) arguments;                                         \
    }
#define AT_SITE(name, result, action) IN_TEAM(name, result, (SITE), (location, thread), action)
#define WITHOUT_ARGUMENTS(name, result, action) IN_TEAM(name, result, (void), (), action)
