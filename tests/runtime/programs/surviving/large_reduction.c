/* Prints by how many kB the peak of memory grew for a task reduction, whose 16 members' copies take 16 MiB. */
#include "../process.h"

static long sums[1 << 17];

int main(void) {
    check_team_of(16);
    long before = status_number("VmHWM");
#pragma omp parallel num_threads(16)
    for (int round = 0; round < 8; round++) {
#pragma omp for reduction(task, + : sums)
        for (int i = 0; i < 16; i++) {
#pragma omp task in_reduction(+ : sums)
            sums[0]++;
        }
    }
    CHECK(sums[0] == 8 * 16);
    printf("%ld\n", status_number("VmHWM") - before);
}
