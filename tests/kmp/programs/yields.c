// Every member waits for its own task by taskyield alone.
#include <stdio.h>

int main(void) {
#pragma omp parallel num_threads(3)
    {
        _Atomic int is_done = 0;
#pragma omp task shared(is_done)
        is_done = 1;
        while (!is_done) {
#pragma omp taskyield
        }
    }
    puts("done");
}
