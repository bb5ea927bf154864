/* What every test program includes. A program checks what the specification fixes, and prints what libgomp decides,
   so that its output on our runtime can be compared with stock. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <omp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_TEAM 300
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

static inline void fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    _exit(1);
}

/* Returns the old value. Relaxed, so that it lends the runtime no ordering that ThreadSanitizer would credit. */
static inline int count(int *counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }

static inline void raise_flag(int *flag) { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }

static inline bool is_raised(int *flag) { return __atomic_load_n(flag, __ATOMIC_ACQUIRE); }

static inline void await_flag(int *flag) {
    while (!is_raised(flag)) usleep(100);
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void await_success(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

/* One region whose sums are wrong unless the whole team is there and shares its work. */
static inline void check_team_of(int size) {
    int members = 0, singles = 0;
    long sum = 0;
#pragma omp parallel num_threads(size)
    {
        count(&members);
#pragma omp barrier
        CHECK(members == size && omp_get_num_threads() == size);
#pragma omp single
        singles++;
#pragma omp for schedule(dynamic, 7) reduction(+ : sum)
        for (int i = 0; i < 100; i++) sum += i;
    }
    CHECK(singles == 1 && sum == 4950);
}
