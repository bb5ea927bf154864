#include "sizing/caps.h"
#include "base/tables.h"
#include "handover/variables.h"
#include "sizing/budget.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#define FILEBUF_OPEN "_ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode"
#define CPU_CONTROLLER "/sys/fs/cgroup/cpu"

typedef void *filebuf_open(void *filebuf, const char *path, int mode);

static _Atomic int asked;
static filebuf_open *_Atomic open_file;

static int cpus_in_mask(void) {
    cpu_mask allowed;
    get_pools_mask(&allowed);
    return (int)mask_count(&allowed);
}

static int count_processors(void) {
    int cpus = cpus_in_mask();
    return cpus < asked ? asked : cpus;
}

static long ask_system(int name) {
    long value = sysconf(name);
    return (name == _SC_NPROCESSORS_CONF || name == _SC_NPROCESSORS_ONLN) && value < asked ? asked : value;
}

static int get_wider_mask(pid_t process, size_t size, cpu_set_t *mask) {
    if (sched_getaffinity(process, size, mask)) return -1;
    for (size_t cpu = 0; cpu < 8 * size && CPU_COUNT_S(size, mask) < asked; cpu++) CPU_SET_S(cpu, size, mask);
    return 0;
}

static int count_no_places(void) { return 0; }

static void *open_all_but_quota(void *filebuf, const char *path, int mode) {
    return strncmp(path, CPU_CONTROLLER, strlen(CPU_CONTROLLER)) ? open_file(filebuf, path, mode) : NULL;
}

// What the loader bound an import to: the image's own stub while that is lazy, or null.
static void *bound_to(const struct image *image, const char *name) {
    struct import import;
    for (size_t cursor = 0; image_next_import(image, &cursor, &import);) {
        if (strcmp(import.name, name)) continue;
        void *function;
        memcpy(&function, import.slot, sizeof function);
        return function;
    }
    return NULL;
}

// XGBoost reads a container's quota with std::ifstream, and caps even a count that the program gives it.
static void hide_quota(const struct image *image) {
    filebuf_open *original = bound_to(image, FILEBUF_OPEN);
    bool is_lazy = (uintptr_t)original - image->start < image->end - image->start;
    if (!original || is_lazy || original == open_all_but_quota || (open_file && open_file != original)) return;
    open_file = original;
    image_rewrite_import(image, FILEBUF_OPEN, open_all_but_quota);
}

// Also where it is linked in: with more threads than CPUs, MKL's factorisations stall.
static bool keeps_its_cap(const struct image *image) {
    static const char *const exports[] = {HELD_TO_THE_CORES};
    for (size_t i = 0; i < COUNT_OF(exports); i++)
        if (image_find(image, exports[i], NULL)) return true;
    return false;
}

void lift_caps_of(const struct image *image, bool is_openblas) {
    int count = (int)parse_count(get_variable("UNSPIN_THREADS"));
    if (!count || image_is_closed(image) || keeps_its_cap(image)) return;
    asked = count;
    if (image_find(image, "XGBoosterCreate", NULL)) hide_quota(image);
    // Code that pins threads needs the true CPUs. OpenBLAS's pthread_setaffinity_np only takes its caller's masks.
    if (count <= cpus_in_mask() || bound_to(image, "sched_setaffinity")) return;
    if (is_openblas) {
        image_rewrite_import(image, "sysconf", ask_system);
        image_rewrite_import(image, "sched_getaffinity", get_wider_mask);
        // An OpenMP build counts their CPUs, if there are any.
        image_rewrite_import(image, "omp_get_num_places", count_no_places);
    } else if (bound_to(image, "omp_get_num_procs") && !bound_to(image, "pthread_setaffinity_np")) {
        image_rewrite_import(image, "omp_get_num_procs", count_processors);
    }
}
