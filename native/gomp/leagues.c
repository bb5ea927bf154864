#include "gomp/leagues.h"
#include "team/pool.h"

_Atomic bool leagues_may_be_unseen;

// The runtime has these outside a league, and on the thread that runs one.
#define LEAGUE_QUERY_NAMED(name, version, field)                                                                       \
    ENTRY(name, version, int, void) {                                                                                  \
        const struct member *member = MEMBER(name);                                                                    \
        const struct league *league = member ? league_of(member) : NULL;                                               \
        return league ? league->field : THEIRS(name)();                                                                \
    }
#define LEAGUE_QUERY(name, version, field)                                                                             \
    LEAGUE_QUERY_NAMED(name, version, field) LEAGUE_QUERY_NAMED(name##_, version, field)

LEAGUE_QUERY(omp_get_team_num, "OMP_4.0", team_number)
LEAGUE_QUERY(omp_get_num_teams, "OMP_4.0", team_count)
LEAGUE_QUERY(omp_get_thread_limit, "OMP_3.0", thread_limit)

struct teams_construct {
    void (*body)(void *);
    void *data;
    const struct target *target;
};

void run_in_present_league(const struct target *target, void (*body)(void *), void *data) {
    struct league league = {&target->host.front, FUNCTION_OF(target, omp_get_team_num)(),
                            FUNCTION_OF(target, omp_get_num_teams)(), target->host.get_thread_limit()};
    const void *outer = pool_free_team()->league;
    pool_free_team()->league = &league;
    body(data);
    // A pause or a fork may have replaced the team.
    pool_free_team()->league = outer;
}

static void run_team_of_league(void *argument) {
    const struct teams_construct *construct = argument;
    run_in_present_league(construct->target, construct->body, construct->data);
}

ENTRY(GOMP_teams_reg, "GOMP_5.0", void, void (*body)(void *), void *data, unsigned teams, unsigned thread_limit,
      unsigned flags) {
    const struct client *client = loader_client_at((void *)body);
    const struct target *target = client && client->provider ? client->provider->data : TARGET(GOMP_teams_reg);
    struct teams_construct construct = {body, data, target};
    if (target && target->provider->is_gnu && target->host.understood)
        FUNCTION_OF(target, GOMP_teams_reg)(run_team_of_league, &construct, teams, thread_limit, flags);
    else
        FUNCTION_OF(target, GOMP_teams_reg)(body, data, teams, thread_limit, flags);
}
