// client SCENARIO LIBRARY: calls any build of OpenBLAS, whatever its names and integer size, and prints digests.
#define _GNU_SOURCE
#include "any_build.h"

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 208, CALLERS = 3 };

static const char *path;

static void load(void) {
    if ((library = dlopen(path, RTLD_NOW))) return set_threads(2);
    fprintf(stderr, "%s\n", dlerror());
    exit(2);
}

// Every kind of threaded routine once. The integers serve as 32-bit ones too.
static void *work(void *unused) {
    double *a = malloc(4 * N * N * sizeof *a), *b = a + 2 * N * N, one[] = {1, 0}, zero[] = {0, 0};
    int64_t n = N, step = 1, info = 0, pivots[N] = {0};
    uint64_t digest = 0, seed = 1;
    for (int i = 0; i < 2 * N * N; i++) a[i] = ((seed = seed * 6364136223846793005u + 1) >> 40) / 1e7 - 0.8;
    memset(b, 0, 2 * N * N * sizeof *b);
    for (int call = 0; call < 7; call++) {
        if (call == 0) find("zgemm_")("C", "N", &n, &n, &n, one, a, &n, a, &n, zero, b, &n);
        if (call == 1) find("dsymm_")("L", "U", &n, &n, one, a, &n, a, &n, zero, b, &n);
        if (call == 2) find("dgemm_")("N", "T", &n, &n, &n, one, a, &n, a, &n, zero, b, &n);
        if (call == 3) find("dgetrf_")(&n, &n, b, &n, pivots, &info);
        if (call == 4) find("dsyrk_")("L", "N", &n, &n, one, a, &n, zero, b, &n);
        if (call == 5) find("dpotrf_")("L", &n, b, &n, &info);
        if (call == 6) find("zgemv_")("N", &n, &n, one, a, &n, a, &step, zero, b, &step);
        for (size_t i = 0; i < 2 * N * N * sizeof *b; i++) digest = (digest ^ ((uint8_t *)b)[i]) * 1099511628211u;
    }
    free(a);
    return (void *)digest;
}

static void show(void *digest) {
    printf("%016lx\n", (unsigned long)digest);
    fflush(stdout);
}

static void *work_often(void *unused) {
    void *digest = work(NULL);
    for (int round = 0; round < 4; round++)
        if (work(NULL) != digest) exit(3);
    return digest;
}

static void work_in_child(int loads) {
    int status;
    if (fork() == 0) {
        if (loads) load();
        show(work(NULL));
        exit(0);
    }
    if (wait(&status) < 0 || status) exit(4);
}

static long executable_kilobytes(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    long total = 0;
    char line[1024], access[5];
    for (unsigned long start, end;
         fgets(line, sizeof line, maps) && sscanf(line, "%lx-%lx %4s", &start, &end, access);) {
        if (access[2] == 'x' && access[1] == 'w') exit(5);
        if (access[2] == 'x') total += (end - start) / 1024;
    }
    fclose(maps);
    return total;
}

int main(int count, char **arguments) {
    const char *scenario = arguments[1];
    path = arguments[2];
    if (!strcmp(scenario, "count")) { // the one that the library starts with
        library = dlopen(path, RTLD_NOW);
        printf("%d\n", ((int (*)(void))find("openblas_get_num_threads"))());
        show(work(NULL));
        return 0;
    }
    if (!strcmp(scenario, "fork")) work_in_child(1);
    load();
    if (!strcmp(scenario, "fork")) work_in_child(0);
    show(work(NULL));
    executable_kilobytes();
    if (!strcmp(scenario, "fork")) {
        work_in_child(0);
        show(work(NULL));
    } else if (!strcmp(scenario, "callers")) {
        pthread_t callers[CALLERS];
        void *digest;
        for (int i = 0; i < CALLERS; i++) pthread_create(&callers[i], NULL, work_often, NULL);
        for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], &digest), show(digest);
    } else if (!strcmp(scenario, "resize")) {
        for (int threads = 1; threads < 7; threads += 2) set_threads(threads), show(work(NULL));
        set_threads(2), show(work(NULL));
    } else if (!strcmp(scenario, "dlclose")) {
        long before = executable_kilobytes();
        for (int round = 0; round < 12; round++) {
            dlclose(library);
            if (dlopen(path, RTLD_NOW | RTLD_NOLOAD)) exit(6);
            load();
            show(work(NULL));
        }
        if (executable_kilobytes() > before + 400) exit(7);
    }
}
