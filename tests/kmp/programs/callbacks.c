// Built once for each runtime, as libraries that call each other.
#include <omp.h>
#include <stdio.h>

typedef void step(void);

void make_task(void) {
#pragma omp task
    {
        char word[] = "task";
#ifdef __clang__ // the runtime looks up the allocator by the thread's number that the task was given
#pragma omp allocate(word)
#endif
        puts(word);
    }
#pragma omp taskwait
}

void in_region(step *function) {
#pragma omp parallel num_threads(1)
    function();
}

void in_two_regions(void (*inner)(step *), step *function) {
#pragma omp parallel num_threads(1)
    inner(function);
}
