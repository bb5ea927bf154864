// Usage: floods regions|threads|children COUNT
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile int sink;

static void *run_region(void *threads) {
#pragma omp parallel num_threads((long)threads)
    sink = 1;
    return NULL;
}

int main(int count, char **words) {
    if (count != 3) return 2;
    for (long left = atol(words[2]); left > 0; left--) {
        pthread_t thread;
        if (words[1][0] == 'r') {
            run_region((void *)(left % 100 ? 1L : 2L));
        } else if (words[1][0] == 't') {
            if (pthread_create(&thread, NULL, run_region, (void *)1)) return 1;
            pthread_join(thread, NULL);
        } else {
            if (fork() == 0) _exit(run_region((void *)1) != NULL);
            wait(NULL);
        }
    }
}
