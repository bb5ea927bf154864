// graphs SCENARIO MEMBERS [CPU_SECONDS]: prints the result, and how many threads computed the last graph.
#define _GNU_SOURCE
#include "pool.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { GRAPHS = 6 };

static struct graph graph = {{{1, 2, 3}}};
static struct pool *pool;
static int members;
static pthread_barrier_t everybody;

static void meet_in_the_kernel(int id) {
    struct graph inner = {0};
    pthread_barrier_wait(&everybody);
    if (id < 2) ggml_graph_compute(&inner, NULL, 3);
}

static void *compute(void *count) {
    ggml_graph_compute(&graph, pool, (long)count);
    return NULL;
}

static void *compute_apart(void *unused) {
    struct graph own = {{{1, 2, 3}}};
    for (int round = 0; round < GRAPHS; round++) ggml_graph_compute(&own, NULL, members);
    return (void *)(long)own.values[0][0];
}

static void allow_every_cpu(void) {
    cpu_set_t cpus;
    memset(&cpus, 255, sizeof cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    sleep(1);
}

int main(int count, char **arguments) {
#define IS(name) !strcmp(arguments[1], name)
    members = atoi(arguments[2]);
    pthread_t threads[3];
    pthread_barrier_init(&everybody, NULL, members);
    if (IS("custom")) graph.custom = meet_in_the_kernel;
    if (!IS("disposable") && !IS("callers")) pool = make_pool(members, IS("idle") ? 1ul << 60 : 100000, IS("pinned"));
    if (IS("rounding")) fesetround(FE_UPWARD);
    for (int index = 0; IS("callers") && index < 3; index++) pthread_create(&threads[index], NULL, compute_apart, NULL);
    for (long round = 0; round < GRAPHS; round++) {
        void *used = (void *)(IS("varying") ? 1 + round * (members - 1) / (GRAPHS - 1) : members);
        if (IS("widened") && round == 2) allow_every_cpu();
        IS("moving") ? pthread_create(threads, NULL, compute, used) || pthread_join(*threads, NULL) : !compute(used);
    }
    while (count > 3 && clock() < atof(arguments[3]) * CLOCKS_PER_SEC) compute((void *)(long)members);
    for (int index = 0; IS("callers") && index < 3; index++) {
        void *result;
        pthread_join(threads[index], &result);
        graph.values[0][0] += (long)result;
    }
    while (IS("idle") && sleepers_of(pool) < members - 1) usleep(1000);
    if (pool) end_pool(pool);
    static volatile float tiny = 1e-20f;
    if (IS("rounding") && 1 + tiny == 1) return 1;
    int distinct = 0;
    for (int id = 0, first; id < members; distinct += first == id++)
        for (first = 0; graph.threads[first] != graph.threads[id];) first++;
    printf("%u %d\n", graph.values[0][0], distinct);
}
