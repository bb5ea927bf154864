// Defines the functions that stand in for those of LLVM's or Intel's runtime, and lists them as it does so.
//
// None is exported. MKL's imports have no version, so an export that they could bind to would also be found by probes
// such as mkl-service's. imports.h points each library's import table here instead.
#pragma once

#include "base/system.h"

// In one process. The doors below are written out for this number.
#define MAX_KMP_RUNTIMES 4

// An entry serves every runtime. The first one's clients call it directly. Each further runtime has a door to it, which
// leaves that runtime's index in `door_taken` and jumps on with the arguments as they came.
#define DOOR_BYTES 32
extern THREAD_LOCAL uint8_t door_taken;

#if defined(__x86_64__)
#define DOOR(entry) "endbr64\n movq door_taken@gottpoff(%rip), %r11\n movb $\\index, %fs:(%r11)\n jmp " entry "\n"
#else
#define DOOR(entry) ""
#endif
#define DOORS(name, start)                                                                                             \
    ".pushsection .text\n .p2align 5\n .globl doors_" name "\n .hidden doors_" name "\ndoors_" name ":\n"              \
    ".irp index,1,2,3\n" DOOR(start) ".p2align 5\n .endr\n .popsection"

struct entry {
    const char *name;
    void *ours;
    char *doors;
    void *theirs[MAX_KMP_RUNTIMES]; // null where the runtime lacks it
} __attribute__((aligned(64)));

static inline void *entry_for_runtime(const struct entry *entry, unsigned index) {
    return index ? entry->doors + (index - 1) * DOOR_BYTES : entry->ours;
}

extern struct entry first_entry[] __asm__("__start_unspin_kmp") __attribute__((visibility("hidden")));
extern struct entry entries_end[] __asm__("__stop_unspin_kmp") __attribute__((visibility("hidden")));

// `start` is the function that clients are sent to.
#define LIST_ENTRY(name, start, result, ...)                                                                           \
    result ours_##name(__VA_ARGS__) __attribute__((visibility("hidden")));                                             \
    extern char doors_##name[] __attribute__((visibility("hidden")));                                                  \
    __asm__(DOORS(#name, #start));                                                                                     \
    static struct entry listed_##name                                                                                  \
        __attribute__((used, section("unspin_kmp"))) = {#name, (void *)start, doors_##name, {NULL}}

// The body begins with kmp_called(), whose result it names `kmp`.
#define KMP_ENTRY(name, result, ...)                                                                                   \
    LIST_ENTRY(name, ours_##name, result, __VA_ARGS__);                                                                \
    result ours_##name(__VA_ARGS__)

#define KMP_THEIRS(name) ((__typeof__(&ours_##name))listed_##name.theirs[kmp->index])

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
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        struct member *member = kmp_member(kmp);                                                                       \
        return likely(member) ? (result)(action) : KMP_THEIRS(name) arguments;                                         \
    }
#define AT_SITE(name, result, action) IN_TEAM(name, result, (SITE), (location, thread), action)
#define WITHOUT_ARGUMENTS(name, result, action) IN_TEAM(name, result, (void), (), action)
