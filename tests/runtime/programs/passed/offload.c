/* With no device, target regions run on the host, and libgomp makes their teams. */
#include "../check.h"

int main(void) {
    int values[100], sum = 0;
    check_team_of(3);
#pragma omp target data map(from : values)
    {
#pragma omp target teams distribute parallel for num_teams(2) thread_limit(2)
        for (int i = 0; i < 100; i++) values[i] = i;
#pragma omp target update from(values)
    }
#pragma omp parallel num_threads(3)
#pragma omp single
#pragma omp target map(tofrom : sum) nowait
    for (int i = 0; i < 100; i++) sum += values[i] + omp_get_level();
    printf("%d\n", sum);
}
