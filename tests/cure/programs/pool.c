// A pool that has ggml's names and waits as it does. Each step of a graph needs every member's part of the one before.
#define _GNU_SOURCE
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#define RELAX() __asm__ volatile("pause")
#else
#define RELAX() __asm__ volatile("yield")
#endif

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct graph *graph;
    int size, pins;
    unsigned long laps;                           // of polling
    atomic_int job, arrivals, meetings, sleepers; // a job is its number times 256, plus its members, or -1 to end
    struct seat {
        struct pool *pool;
        pthread_t thread;
        int id;
    } seats[MOST_THREADS];
};

volatile int has_waited;
static volatile float tiny = 1e-20f;

#if defined(COLLECTOR)
void *const stops_the_world[] = {pthread_kill, sigsuspend, sem_post};
#endif

#if defined(STILL_CLOCK) // by which unspin looks for other load, and ends the folding of a long graph
int clock_gettime(clockid_t clock, struct timespec *now) {
    if (clock != CLOCK_MONOTONIC_COARSE) return syscall(SYS_clock_gettime, clock, now);
    *now = (struct timespec){.tv_sec = 1};
    return 0;
}
#endif

static void meet(struct pool *pool, int members) {
    int before = pool->meetings;
    if (++pool->arrivals == members) {
        pool->arrivals = 0;
        pool->meetings++;
    }
#if defined(UNPROVABLE)
    for (has_waited = 0; pool->meetings == before; has_waited = 1) RELAX();
#elif defined(SLEEPING_BARRIER)
    for (unsigned long lap = 0, laps = pool->laps; pool->meetings == before && lap < laps; lap++) RELAX();
    while (pool->meetings == before) usleep(100);
#else
    while (pool->meetings == before) RELAX();
#endif
}

__attribute__((noinline)) void ggml_compute_forward_custom(struct graph *graph, int id) {
    for (volatile int once = 0; once < 1; once++) graph->custom(id);
}

__attribute__((noinline)) static void take_part(struct pool *pool, int id, int members) {
    struct graph *graph = pool->graph;
    unsigned own = id;
    for (int step = 0; step < STEPS; step++) {
        for (int other = 0; other < members; other++) own = own * 31 + graph->values[step % 2][other];
        own += id && 1 + tiny > 1; // only if a worker rounds upward
        graph->values[!(step % 2)][id] = own;
        graph->threads[id] = gettid();
        if (graph->custom && step == STEPS / 2) ggml_compute_forward_custom(graph, id);
        meet(pool, members);
    }
}

static void *serve(void *argument) {
    struct seat *seat = argument;
    struct pool *pool = seat->pool;
    cpu_set_t cpus;
    if (pool->pins && !pthread_getaffinity_np(pthread_self(), sizeof cpus, &cpus))
        pthread_setaffinity_np(pthread_self(), sizeof cpus, &cpus);
    for (int done = 0, job;; done = job) {
        unsigned long laps = pool->laps;
#if defined(COUNTS_BY_INC)
        unsigned long lap = 0;
        __asm__ volatile("1: cmp %1, %2; jne 2f; inc %0; cmp %0, %3; je 2f; pause; jmp 1b; 2:"
                         : "+&r"(lap)
                         : "m"(pool->job), "r"(done), "r"(laps)
                         : "memory");
#elif defined(TWO_BRANCHES) // gcc for aarch64 otherwise makes one of both tests, which is not proved
        for (unsigned long lap = 0; pool->job == done;) {
            RELAX();
            if (++lap == laps) break;
        }
#else
        for (unsigned long lap = 0; pool->job == done && lap < laps; lap++) RELAX();
#endif
        pthread_mutex_lock(&pool->lock);
        pool->sleepers++;
        while ((job = pool->job) == done) pthread_cond_wait(&pool->wake, &pool->lock);
        pool->sleepers--;
        pthread_mutex_unlock(&pool->lock);
        if (job < 0) return NULL;
        if (seat->id < job % 256) take_part(pool, seat->id, job % 256);
    }
}

static void announce(struct pool *pool, int job) {
    pthread_mutex_lock(&pool->lock);
    pool->job = job;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

struct pool *make_pool(int size, unsigned long laps, int pins) {
    struct pool *pool = malloc(sizeof *pool);
    *pool = (struct pool){PTHREAD_MUTEX_INITIALIZER, .size = size, .laps = laps, .pins = pins};
    pthread_cond_init(&pool->wake, NULL);
    for (struct seat *seat = pool->seats + 1; seat < pool->seats + size; seat++) {
        *seat = (struct seat){pool, .id = seat - pool->seats};
        if (pthread_create(&seat->thread, NULL, serve, seat)) abort();
    }
    return pool;
}

void end_pool(struct pool *pool) {
    announce(pool, -1);
    for (int id = 1; id < pool->size; id++) pthread_join(pool->seats[id].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    free(pool);
}

int sleepers_of(struct pool *pool) { return pool->sleepers; }

void ggml_graph_compute(struct graph *graph, struct pool *given, int members) {
    struct pool *pool = given ? given : make_pool(members, 100000, 0);
    pool->graph = graph;
    announce(pool, (pool->job / 256 + 1) * 256 + members);
    take_part(pool, 0, members);
    if (!given) end_pool(pool);
}
