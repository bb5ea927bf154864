// Written by `make tables` from src/unspin/catalog. Change the catalog, not this file.
#pragma once

// clang-format off
#define HARDWARE_SUBSETS "KMP_HW_SUBSET", "KMP_PLACE_THREADS"
#define BINDING_VARIABLES "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"
#define UNBOUND_WORDS "false", "none", "disabled"
#define STACK_VARIABLES "OMP_STACKSIZE", "GOMP_STACKSIZE", "OMP_STACKSIZE_ALL", "KMP_STACKSIZE"
#define MAX_KMP_RUNTIMES 4
#define KMP_YES "true", "1", "on", "yes"
#define KMP_OWN_PREFIXES "KMP_", "INTEL_LIBITTNOTIFY64"
#define KMP_FOLLOWED "KMP_BLOCKTIME", "KMP_LIBRARY", "KMP_STACKSIZE", "KMP_ALIGN_ALLOC", "KMP_ALL_THREADPRIVATE", \
    "KMP_ATOMIC_MODE", "KMP_CPUINFO_FILE", "KMP_DUPLICATE_LIB_OK", "KMP_HANDLE_SIGNALS", "KMP_INIT_AT_FORK", \
    "KMP_LOCK_KIND", "KMP_MALLOC_POOL_INCR", "KMP_SETTINGS", "KMP_TOPOLOGY_METHOD", "KMP_VERSION", "KMP_WARNINGS", \
    "KMP_HW_SUBSET", "KMP_PLACE_THREADS", "KMP_DISP_NUM_BUFFERS", "KMP_FORKJOIN_BARRIER", "KMP_FORKJOIN_FRAMES", \
    "KMP_HOT_TEAMS_MAX_LEVEL", "KMP_HOT_TEAMS_MODE", "KMP_PLAIN_BARRIER", "KMP_STACKOFFSET", "KMP_TEAMS_PROC_BIND", \
    "KMP_TEAMS_THREAD_LIMIT", "KMP_TPAUSE", "KMP_USE_YIELD"
#define KMP_FOLLOWED_AS {"KMP_DETERMINISTIC_REDUCTION", "true"}, {"KMP_DETERMINISTIC_REDUCTION", "1"}, \
    {"KMP_DETERMINISTIC_REDUCTION", "on"}, {"KMP_DETERMINISTIC_REDUCTION", "yes"}, {"KMP_DETERMINISTIC_REDUCTION", \
    "false"}, {"KMP_DETERMINISTIC_REDUCTION", "0"}, {"KMP_DETERMINISTIC_REDUCTION", "off"}, \
    {"KMP_DETERMINISTIC_REDUCTION", "no"}, {"OMP_DISPLAY_AFFINITY", "false"}, {"OMP_DISPLAY_AFFINITY", "0"}, \
    {"OMP_DISPLAY_AFFINITY", "off"}, {"OMP_DISPLAY_AFFINITY", "no"}
#define KMP_FOLLOWED_WITHOUT {"KMP_AFFINITY", "balanced"}, {"KMP_AFFINITY", "reset"}
#define MAX_LISTED_LEVELS 16
#define SPIN_VARIABLES(each) each("OMP_WAIT_POLICY"), each("GOMP_SPINCOUNT"), each("KMP_BLOCKTIME"), \
    each("KMP_LIBRARY")
#define CLOSED_PREFIXES "libmkl", "_mklinit", "libiomp", "libipp", "libonedal", "libtbb", "libimf", "libsvml", \
    "libintlc", "libirc", "libirng", "libifcore", "libifport", "libsycl", "libur_", "libumf", "libtcm", "libccl", \
    "libmpi.", "libintelocl", "libimalloc", "libomptarget", "libarcher", "libhwloc", "libcuda", "libcublas", \
    "libcudnn", "libcufft", "libcufile", "libcupti", "libcurand", "libcusolver", "libcusparse", "libcutensor", \
    "libnpp", "libnv", "libarmpl", "libamath", "libcraymp", "libfjomp"
#define CLOSED_FOLDER "/intel/oneapi/"
#define STATELESS_EXPORTS "XGBoosterCreate", "LGBM_BoosterCreate", "_ZN5faiss14IndexFlatCodes5resetEv", \
    "dnnl_version", "openblas_get_config"
#define OPENBLAS_TIMEOUTS "OPENBLAS_THREAD_TIMEOUT", "GOTO_THREAD_TIMEOUT"
#define OPENBLAS_SHORT_TIMEOUT "16"
#define OPENBLAS_OWN_COUNTS "OPENBLAS_NUM_THREADS", "OPENBLAS_DEFAULT_NUM_THREADS", "GOTO_NUM_THREADS"
#define OPENBLAS_CHEAP_THREADS_PER_CPU 2
#define OPENBLAS_FILES "libopenblas", "libscipy_openblas"
#define ONNXRUNTIME_FILES "libonnxruntime.so", "onnxruntime_pybind11_state"
#define JULIA_FILES "libjulia-internal"
#define KNOWN_POOLS {"openblas", "openblas_get_num_threads", OPENBLAS_COUNT, true}, {"libmkl", \
    "MKL_Get_Max_Threads", OPENMP_COUNT, false}, {"libblis", NULL, OTHER_COUNT, false}, {"libarrow", NULL, \
    OTHER_COUNT, false}
#define THREAD_BUFFERS {"scipy_openblas", 32}, {"openblas", 128}
#define HELD_TO_THE_CORES "MKL_Get_Max_Threads"
#define POLLING_PREFIX "mkl_lapack_"
#define CPYTHON_OBJECT_TYPE 8
#define CPYTHON_TYPE_SIZE 32
#define CPYTHON_CODE_FILE_NAME 112
#define CPYTHON_FRAME_INSTRUCTION 56
#define CPYTHON_CODE_TAGS 3
#define CPYTHON_FRAME_LAYOUTS {"3.11.", 56, 8, 32, 48}, {"3.12.", 56, 0, 0, 8}, {"3.13.", 72, -1, 0, 8}, {"3.14.", \
    72, -1, 0, 8}
// clang-format on
