#include "sizing/precedence.h"
#include "base/tables.h"
#include "handover/variables.h"
#include "sizing/budget.h"

#include <string.h>

static _Atomic bool has_llvm_runtime, has_libgomp_13;

void note_openmp_settings_of(const struct image *image) {
    if (image_find(image, "__kmpc_fork_call", NULL)) has_llvm_runtime = true;
    // libgomp gained this function in the release that began to read OMP_NUM_THREADS_ALL.
    if (image_find(image, "omp_in_explicit_task", NULL)) has_libgomp_13 = true;
}

// LLVM's and Intel's runtimes start a thread for each CPU that these leave them. GNU's ignores them for its count.
static bool narrows_llvm_runtime(void) {
    const char *places = get_variable("OMP_PLACES");
    // A bare name, such as cores, leaves every CPU.
    if (places && strpbrk(places, "0123456789")) return true;
    static const char *const subsets[] = {HARDWARE_SUBSETS};
    for (size_t i = 0; i < COUNT_OF(subsets); i++)
        if (is_set(subsets[i])) return true;
    return is_set("GOMP_CPU_AFFINITY");
}

int unspin_yields_openmp(void) {
    if (count_in("UNSPIN_THREADS")) return false;
    if (is_set("OMP_NUM_THREADS_ALL") && (has_llvm_runtime || has_libgomp_13)) return true;
    return has_llvm_runtime && narrows_llvm_runtime();
}
