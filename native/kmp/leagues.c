// The entry points of `teams`, which the runtime runs itself, and of pausing.
#include "kmp/call.h"
#include "kmp/runtime.h"
#include "team/pool.h"

THREAD_LOCAL bool kmp_is_in_league;

#define IN_LEAGUE(call)                                                                                                \
    do {                                                                                                               \
        struct member *hidden = current_member;                                                                        \
        bool was_in_league = kmp_is_in_league;                                                                         \
        current_member = NULL;                                                                                         \
        kmp_is_in_league = true;                                                                                       \
        call;                                                                                                          \
        kmp_is_in_league = was_in_league;                                                                              \
        current_member = hidden;                                                                                       \
    } while (0)

// `words` holds the body, and then its arguments.
static void run_team(const int32_t *thread, const int32_t *id, void **words, size_t count) {
    IN_LEAGUE(call_with_words(words[0], thread, id, words + 1, count));
}

KMP_ENTRY(__kmpc_fork_teams, void, const struct location *location, int32_t word_count, void *body, ...) {
    struct kmp_runtime *kmp = kmp_called();
    COLLECT_WORDS(words, body, word_count);
    kmp->has_run_regions = true;
    IN_LEAGUE(KMP_THEIRS(__kmpc_fork_teams)(location, 2, run_team, words, (size_t)word_count));
}

struct gnu_league {
    void (*body)(void *);
    void *data;
};

static void run_gnu_team(void *argument) {
    const struct gnu_league *league = argument;
    IN_LEAGUE(league->body(league->data));
}

KMP_ENTRY(GOMP_teams_reg, void, void (*body)(void *), void *data, unsigned teams, unsigned limit, unsigned flags) {
    struct kmp_runtime *kmp = kmp_called();
    kmp->has_run_regions = true;
    IN_LEAGUE(KMP_THEIRS(GOMP_teams_reg)(run_gnu_team, &(struct gnu_league){body, data}, teams, limit, flags));
}

enum { SOFT_PAUSE = 1, HARD_PAUSE };

static int note_pause(struct kmp_runtime *kmp, int failure) {
    if (failure) return failure;
    kmp->is_paused = true;
    kmp->has_started = false;
    return 0;
}

// A hard pause frees what the runtime knows of every thread, so our workers end first. A soft one keeps their state,
// which has to do where they hold another runtime's.
#define PAUSE(name, parameters, arguments)                                                                             \
    KMP_ENTRY(name, int, SPREAD parameters) {                                                                          \
        struct kmp_runtime *kmp = kmp_called();                                                                        \
        if (kind == HARD_PAUSE && other_fronts_have_used_workers(&kmp->front)) kind = SOFT_PAUSE;                      \
        if (kind == HARD_PAUSE && !current_member) pool_release(&kmp->front);                                          \
        return note_pause(kmp, KMP_THEIRS(name) arguments);                                                            \
    }

PAUSE(omp_pause_resource, (int kind, int device), (kind, device))
PAUSE(omp_pause_resource_, (int kind, int device), (kind, device))
PAUSE(omp_pause_resource_all, (int kind), (kind))
PAUSE(omp_pause_resource_all_, (int kind), (kind))
