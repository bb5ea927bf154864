/* A league of teams on the host. */
#include "../check.h"

int main(void) {
    int members[3] = {0};
#pragma omp teams num_teams(3) thread_limit(2)
#pragma omp parallel num_threads(4)
    count(&members[omp_get_team_num()]);
    printf("%d %d %d of %d\n", members[0], members[1], members[2], omp_get_num_teams());
    check_team_of(3);
}
