// LLVM's rules for the omp_* functions whose answer depends on the team, and its own names for some.
#include "kmp/serve.h"
#include "openmp/affinity_format.h"

#include <stdlib.h>

#define SERVE_QUERY(name, version, answer, serial_answer) SERVE_PLAIN(name, version, int, answer)
#define IF_UNBOUND(name, arguments, answer) KMP_THEIRS(name) arguments

// Of a partition that wraps around, the runtime lists the places between its two ends instead. We list its own.
static int place_in_partition(const struct member *member, int index) {
    return (member->placement.partition_start + index) % kmp_of(member)->places.count();
}

#include "gcc/entries/queries.h"

// Null outside our teams.
static char *fill_in(const struct kmp_runtime *kmp, const char *format) {
    struct affinity_facts facts = {kmp_member(kmp), &kmp->places,
                                   image_find(&kmp->provider->image, "ompc_get_affinity_format", NULL),
                                   .shortest_range = 3, .allows_idle_flags = true};
    return facts.member ? fill_in_affinity(&facts, format, format ? strlen(format) : 0) : NULL;
}

KMP_ENTRY(ompc_capture_affinity, size_t, char *buffer, size_t size, const char *format) {
    struct kmp_runtime *kmp = kmp_called();
    char *filled = fill_in(kmp, format);
    size_t length = KMP_THEIRS(ompc_capture_affinity)(buffer, size, filled ? filled : format);
    free(filled);
    return length;
}

KMP_ENTRY(ompc_display_affinity, void, const char *format) {
    struct kmp_runtime *kmp = kmp_called();
    char *filled = fill_in(kmp, format);
    KMP_THEIRS(ompc_display_affinity)(filled ? filled : format);
    free(filled);
}

// clang-format off
IN_TEAM(ompc_get_ancestor_thread_num, int, (int level), (level), member_ancestry(member, level, false))
IN_TEAM(ompc_get_team_size, int, (int level), (level), member_ancestry(member, level, true))
// clang-format on
