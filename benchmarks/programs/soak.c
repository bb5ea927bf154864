/* For each count that it reads, runs so many regions of mixed kinds and sizes, and prints how many summed wrongly. */
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

static uint32_t next_random(void) {
    static uint64_t state;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 33;
}

/* Every kind adds up base, base + 1, ... base + 15. */
static long sum_in_region(int kind, int size, long base) {
    long sum = 0, shared_base = 0;
#pragma omp parallel num_threads(size) reduction(+ : sum)
    switch (kind) {
    case 0:
#pragma omp for schedule(dynamic, 3) nowait
        for (int i = 0; i < 16; i++) sum += base + i;
        break;
    case 1:
#pragma omp single
        shared_base = base;
#pragma omp for schedule(guided)
        for (int i = 0; i < 16; i++) sum += shared_base + i;
        break;
    case 2:
#pragma omp single nowait
    {
        for (int i = 0; i < 4; i++) {
#pragma omp task shared(sum) depend(inout : sum)
            sum += 4 * base + 16 * i + 6;
        }
#pragma omp taskwait
    } break;
    default: /* divides by the size that was asked for, as XGBoost does */
        for (int i = omp_get_thread_num(); i < 16; i += size) sum += base + i;
    }
    return sum;
}

int main(void) {
    int cpus = omp_get_num_procs(), usual_size = cpus < 2 ? 2 : cpus > 8 ? 8 : cpus;
    printf("%d\n", getpid());
    fflush(stdout);
    for (long regions; scanf("%ld", &regions) == 1; fflush(stdout)) {
        long wrong = 0;
        while (regions--) {
            long base = next_random();
            int size = next_random() % 64 ? usual_size : 1 + (int)(next_random() % (3 * usual_size));
            wrong += sum_in_region(next_random() % 16, size, base) != 16 * base + 120;
            /* Pauses of every length catch workers as they fall asleep. */
            if (next_random() % 4096 == 0) usleep(next_random() % 1000);
        }
        printf("%ld\n", wrong);
    }
}
