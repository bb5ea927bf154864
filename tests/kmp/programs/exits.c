// One member exits while the others go on calling the runtime. As a library, it makes the process linger after that.
#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef LIBRARY
__attribute__((destructor)) static void linger(void) { usleep(30 * 1000); }
#else
static long turns;

int main(void) {
#pragma omp parallel num_threads(4)
    {
#pragma omp barrier
        if (omp_get_thread_num() == 1) usleep(5000), exit(3);
        for (;;) {
#pragma omp critical
            turns++;
        }
    }
}
#endif
