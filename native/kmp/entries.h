// Defines the functions that stand in for those of LLVM's or Intel's runtime, and lists them as it does so.
//
// Those that libgomp lacks are exported, as a non-default symbol of the library's first version. The loader binds
// imports to those, with that version or none, while dlsym probes do not see them. The others arrive by gomp/symbols.h.
#pragma once

#include "base/jump.h"
#include "base/tables.h"
#include "base/thread_local.h"
#include "gcc/entries/serve.h"

_Static_assert(MAX_KMP_RUNTIMES == 4, "the doors below are written out for this number");

// An entry serves every runtime. The first one's clients call it directly. Each further runtime has a door to it, which
// leaves that runtime's index in `door_taken` and jumps on with the arguments as they came.
DECLARE_QUICK_THREAD_LOCAL(uint8_t, door_taken)
#define door_taken (*door_taken_address())

// A door's token is the place of the runtime's own function in the entry.
#define DOORS(name)                                                                                                    \
    HIDDEN_IN_ASSEMBLY("doors_" name, ".irp index,1,2,3\n" JUMP_AS_CHOSEN(                                             \
                                          "choose_by_door", "listed_" name "+8*\\index") ".p2align 5\n .endr\n")

// By the name's first letter.
#define EXPORT_IF_LLVMS(name)                                                                                          \
    ".irpc letter," name "\n .irp first,_,k\n .ifc \\letter,\\first\n" IN_ASSEMBLY(                                    \
        "entry_" name,                                                                                                 \
        JUMP_AS_CHOSEN("choose_by_caller", "listed_" name)) ".symver entry_" name "," name                             \
                                                            "@VERSION\n .endif\n .endr\n .exitm\n .endr\n"

struct entry {
    void *theirs[MAX_KMP_RUNTIMES]; // null where the runtime lacks it
    const char *name;
    void *ours;
    char *doors;
    bool starts_region;
} __attribute__((aligned(64)));

static inline void *entry_for_runtime(const struct entry *entry, unsigned index) {
    return index ? entry->doors + (index - 1) * JUMP_BYTES : entry->ours;
}

extern struct entry first_entry[] __asm__("__start_unspin_kmp") __attribute__((visibility("hidden")));
extern struct entry entries_end[] __asm__("__stop_unspin_kmp") __attribute__((visibility("hidden")));

const struct entry *entry_named(const char *name);

// `start` is the function that clients are sent to.
#define LIST_ENTRY(name, start, starts_region, result, ...)                                                            \
    result ours_##name(__VA_ARGS__) __attribute__((visibility("hidden")));                                             \
    extern char doors_##name[] __attribute__((visibility("hidden")));                                                  \
    __asm__(DOORS(#name) EXPORT_IF_LLVMS(#name));                                                                      \
    static struct entry listed_##name                                                                                  \
        __attribute__((used, section("unspin_kmp"))) = {{NULL}, #name, (void *)start, doors_##name, starts_region}

// The body begins with kmp_called(), whose result it names `kmp`.
#define KMP_ENTRY(name, result, ...)                                                                                   \
    LIST_ENTRY(name, ours_##name, false, result, __VA_ARGS__);                                                         \
    result ours_##name(__VA_ARGS__)

#define KMP_THEIRS(name) ((__typeof__(&ours_##name))listed_##name.theirs[kmp->index])

// The compiler's description of a construct.
struct location {
    int32_t reserved, flags;
};

// How most __kmpc_ functions begin. `thread` is the runtime's own number for the calling thread.
#define SITE const struct location *location, int32_t thread

// An entry that evaluates `action` for the `member` of one of our teams, and is the runtime's own outside them.
#define IN_TEAM(name, result, parameters, arguments, action)                                                           \
    KMP_ENTRY(name, result, SPREAD parameters) {                                                                       \
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        struct member *member = kmp_member(kmp);                                                                       \
        return likely(member) ? (result)(action) : KMP_THEIRS(name) arguments;                                         \
    }
#define AT_SITE(name, result, action) IN_TEAM(name, result, (SITE), (location, thread), action)
