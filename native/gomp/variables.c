#include "gomp/variables.h"
#include "openmp/wait_settings.h"
#include "sizing/address_space.h"
#include "wait/waiting.h"

#include <stdlib.h>

#define NS_PER_SPIN 10 // libgomp's own estimate of one turn

static uint64_t spin_by_count(const char *count) {
    if (is_word(count, "infinite") || is_word(count, "infinity")) return SPIN_FOREVER_NS;
    uint64_t turns;
    if (count && take_number(&count, &turns)) {
        double scale = take_word(&count, "k")   ? 1e3
                       : take_word(&count, "m") ? 1e6
                       : take_word(&count, "g") ? 1e9
                       : take_word(&count, "t") ? 1e12
                                                : 1;
        double spin_ns = (double)turns * scale * NS_PER_SPIN;
        if (!*count) return spin_ns < (double)SPIN_FOREVER_NS ? (uint64_t)spin_ns : SPIN_FOREVER_NS;
    }
    return spin_by_wait_policy();
}

static uint64_t read_spin_ns(void) {
    uint64_t spin_ns = spin_by_count(getenv("GOMP_SPINCOUNT"));
    return !spin_ns || users_wait_setting("GOMP_SPINCOUNT") ? spin_ns : spin_by_wait_policy();
}

bool read_variables(struct host *host) {
    static const char *const stack_variables[] = {"OMP_STACKSIZE", "GOMP_STACKSIZE", "OMP_STACKSIZE_ALL"};
    for (size_t i = 0; i < COUNT_OF(stack_variables) && !host->front.stack_size; i++)
        host->front.stack_size = parse_stack_size(getenv(stack_variables[i]));
    host->front.spin_ns = read_spin_ns();
    host->displays_affinity = host->capture_affinity && is_word(getenv("OMP_DISPLAY_AFFINITY"), "true");
    return read_level_lists(&host->threads_by_level, &host->binding_by_level);
}
