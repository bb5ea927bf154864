// Times one construct: `overheads CONSTRUCT TEAM REPEATS` prints nanoseconds for each repeat.
// `idle` instead prints the CPU microseconds that the workers used later than 1 ms after a burst of regions.
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MOST_THREADS 1024

static void regions(int team, long repeats) {
    for (long i = 0; i < repeats; i++) {
#pragma omp parallel num_threads(team)
        __asm__ volatile("");
    }
}

static void barriers(int team, long repeats) {
#pragma omp parallel num_threads(team)
    for (long i = 0; i < repeats; i++) {
#pragma omp barrier
    }
}

static void chunks(int team, long repeats) {
#pragma omp parallel for schedule(dynamic) num_threads(team)
    for (long i = 0; i < repeats; i++) __asm__ volatile("");
}

static double workers_cpu_microseconds(const clockid_t *clocks, int team) {
    double total = 0;
    for (int id = 1; id < team; id++) {
        struct timespec used;
        clock_gettime(clocks[id], &used);
        total += used.tv_sec * 1e6 + used.tv_nsec / 1e3;
    }
    return total;
}

static double cpu_use_when_idle(int team, long repeats) {
    static clockid_t clocks[MOST_THREADS];
#pragma omp parallel num_threads(team)
    pthread_getcpuclockid(pthread_self(), &clocks[omp_get_thread_num()]);
    regions(team, repeats);
    nanosleep(&(struct timespec){.tv_nsec = 950 * 1000}, NULL); // the timer's slack is 50 microseconds more
    double before = workers_cpu_microseconds(clocks, team);
    nanosleep(&(struct timespec){.tv_nsec = 250 * 1000 * 1000}, NULL);
    return workers_cpu_microseconds(clocks, team) - before;
}

int main(int count, char **arguments) {
    int team = count == 4 ? atoi(arguments[2]) : 0;
    if (team < 1 || team > MOST_THREADS) return 2;
    const char *name = arguments[1];
    long repeats = atol(arguments[3]);
    if (strcmp(name, "idle") == 0) return printf("%f\n", cpu_use_when_idle(team, repeats)) < 0;

    void (*construct)(int, long) = !strcmp(name, "region") ? regions : !strcmp(name, "barrier") ? barriers : chunks;
    construct(team, repeats / 10);
    double start = omp_get_wtime();
    construct(team, repeats);
    printf("%f\n", (omp_get_wtime() - start) * 1e9 / repeats);
}
