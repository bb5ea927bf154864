/* Records the chunks that a loop hands out, and prints them in an order that does not depend on timing. */
#pragma once
#include "check.h"

static struct chunk {
    long from, to;
    int member;
} chunks[4096];
static int chunk_count;

static void record_chunk(long from, long to) {
    int slot = count(&chunk_count);
    CHECK(slot < LENGTH(chunks));
    chunks[slot] = (struct chunk){from, to, omp_get_thread_num()};
}

static int by_start(const void *left, const void *right) {
    long a = ((const struct chunk *)left)->from, b = ((const struct chunk *)right)->from;
    return (a > b) - (a < b);
}

/* Only a static schedule fixes which member gets a chunk. */
static void print_chunks(bool with_members) {
    qsort(chunks, chunk_count, sizeof *chunks, by_start);
    for (int i = 0; i < chunk_count; i++) {
        printf(" %ld..%ld", chunks[i].from, chunks[i].to);
        if (with_members) printf("@%d", chunks[i].member);
    }
    puts("");
    chunk_count = 0;
}

static const struct schedule {
    omp_sched_t kind;
    int chunk;
} runtime_schedules[] = {
    {omp_sched_static, 0}, {omp_sched_static, 4}, {omp_sched_dynamic, 5},
    {omp_sched_guided, 2}, {omp_sched_auto, 0},   {omp_sched_dynamic | omp_sched_monotonic, 9},
};

static bool is_static(omp_sched_t kind) { return kind == omp_sched_static || kind == omp_sched_auto; }
