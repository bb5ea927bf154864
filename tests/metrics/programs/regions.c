/* A library whose regions can be counted in advance. */
#include <unistd.h>

int run_regions(int regions) {
    int members = 0;
    for (int region = 0; region < regions; region++) {
#pragma omp parallel num_threads(2)
#pragma omp atomic
        members++;
    }
    return members;
}

/* One member is late, so the other waits. */
void run_uneven_regions(int regions) {
    for (int region = 0; region < regions; region++) {
#pragma omp parallel num_threads(2)
#pragma omp master
        usleep(300);
    }
}
