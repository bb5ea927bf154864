// omp_pause_resource, which programs call to become single-threaded before a fork or a checkpoint.
#include "gomp/dispatch.h"
#include "team/pool.h"

#define PAUSE(name, parameters, arguments)                                                                             \
    ENTRY(name, "OMP_5.0", int, SPREAD parameters) {                                                                   \
        if (MEMBER(name)) return -1;                                                                                   \
        int result = THEIRS(name) arguments;                                                                           \
        if (result == 0 && !current_member) pool_release(TARGET(name)->front);                                         \
        return result;                                                                                                 \
    }

PAUSE(omp_pause_resource, (int kind, int device), (kind, device))
PAUSE(omp_pause_resource_, (const int32_t *kind, const int32_t *device), (kind, device))
PAUSE(omp_pause_resource_all, (int kind), (kind))
PAUSE(omp_pause_resource_all_, (const int32_t *kind), (kind))
