/* A league of teams on the host. Every member knows its team, and a team's limit bounds its whole nest of regions. */
#include "../check.h"

static void count_members(int *members) {
    int team = omp_get_team_num(), teams = omp_get_num_teams(), limit = omp_get_thread_limit();
#pragma omp parallel num_threads(2)
    {
        CHECK(omp_get_team_num() == team && omp_get_num_teams() == teams && omp_get_thread_limit() == limit);
        if (omp_get_thread_num() == 1) {
#pragma omp parallel num_threads(6)
            {
                CHECK(omp_get_team_num() == team && omp_get_num_teams() == teams && omp_get_thread_limit() == limit);
                count(&members[team]);
            }
        }
    }
}

static void run_league(int *members) {
#pragma omp teams num_teams(1) thread_limit(3)
#pragma omp parallel num_threads(5)
    count(members);
}

int main(void) {
    int members[3] = {0}, sum = 0;
    omp_set_max_active_levels(2);
#pragma omp teams num_teams(3) thread_limit(4)
    count_members(members);
    printf("%d %d %d of %d\n", members[0], members[1], members[2], omp_get_num_teams());

    omp_set_num_teams(2);
    omp_set_teams_thread_limit(3);
#pragma omp teams
    count_members(members);
    count_members(members);
    printf("%d %d %d; %d %d\n", members[0], members[1], members[2], omp_get_max_teams(), omp_get_teams_thread_limit());

#pragma omp teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < 100; i++) sum += i;
    CHECK(sum == 4950);
    check_team_of(5);

    /* OpenMP forbids a league inside a region, but a library cannot know who calls it, and libgomp allows it. */
    sum = 0;
#pragma omp parallel num_threads(1)
    run_league(&sum);
    CHECK(sum == 3);
}
