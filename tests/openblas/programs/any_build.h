// Finds a routine in any build of OpenBLAS, whatever its names.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef void routine();

static void *library;

static routine *find(const char *name) {
    const char *forms[] = {"%s", "%s64_", "scipy_%s", "scipy_%s64_"};
    for (int i = 0; i < 4; i++) {
        char symbol[80];
        snprintf(symbol, sizeof symbol, forms[i], name);
        if (dlsym(library, symbol)) return (routine *)dlsym(library, symbol);
    }
    fprintf(stderr, "no %s\n", name);
    exit(2);
}

static void set_threads(int count) { ((void (*)(int))find("openblas_set_num_threads"))(count); }
