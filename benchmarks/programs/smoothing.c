// `smoothing barriers|regions` smooths a row of numbers, sweep by sweep, and answers as resident.py does. The sweeps
// are parted by barriers within one region, or each is a region. They work on integers, which an emulator runs well.
// The digest is of a floating-point sum whose rounding follows the team's size.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CELLS = 16384, SWEEPS = 10, STEPS = 60, MOST_THREADS = 4096 };
static unsigned rows[2][CELLS];

static void sweep(int number) {
    const unsigned *from = rows[number % 2];
    unsigned *to = rows[1 - number % 2];
#pragma omp for nowait
    for (int i = 1; i < CELLS - 1; i++) to[i] = (from[i - 1] + 2 * from[i] + from[i + 1]) / 4 + i % 3;
}

static void with_barriers(void) {
#pragma omp parallel
    for (int number = 0; number < SWEEPS; number++) {
        sweep(number);
#pragma omp barrier
    }
}

static void with_regions(void) {
    for (int number = 0; number < SWEEPS; number++) {
#pragma omp parallel
        sweep(number);
    }
}

// A reduction clause would add the parts in the order of their arrival.
static double sum(void) {
    static float parts[MOST_THREADS];
    memset(parts, 0, sizeof parts);
#pragma omp parallel for
    for (int i = 0; i < CELLS; i++) parts[omp_get_thread_num() % MOST_THREADS] += rows[0][i] / 7.0f;
    double total = 0;
    for (int member = 0; member < MOST_THREADS; member++) total += parts[member];
    return total;
}

int main(int count, char **arguments) {
    if (count != 2) return 2;
    void (*step)(void) = strcmp(arguments[1], "barriers") ? with_regions : with_barriers;
    setlinebuf(stdout);
    printf("%d\n", getpid());
    double limit;
    for (int repeats; scanf(" [%lf, %d]", &limit, &repeats) == 2;) {
        double start = omp_get_wtime(), cpu_start = clock();
        int done = 0, steps = STEPS * repeats;
        do {
            if (done % STEPS == 0)
                for (unsigned i = 0; i < CELLS; i++) rows[0][i] = rows[1][i] = i * 2654435761u >> 8;
            step();
        } while (++done < steps && omp_get_wtime() - start < limit);
        double scale = (double)steps / done, cpu = (clock() - cpu_start) / CLOCKS_PER_SEC;
        printf("[%f, %f, ", (omp_get_wtime() - start) * scale, cpu * scale);
        printf(done < steps ? "null]\n" : "\"%a\"]\n", done < steps ? 0 : sum());
    }
}
