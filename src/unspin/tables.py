"""Written by `make tables` from src/unspin/catalog. Change the catalog, not this file."""

# fmt: off
WEAK_OPENMP_COUNTS = ('OMP_NUM_THREADS_ALL', 'KMP_HW_SUBSET', 'KMP_PLACE_THREADS')
STACK_VARIABLES = ('OMP_STACKSIZE', 'GOMP_STACKSIZE', 'OMP_STACKSIZE_ALL', 'KMP_STACKSIZE')
KMP_OWN_PREFIXES = ('KMP_', 'INTEL_LIBITTNOTIFY64')
KMP_FOLLOWED = ('KMP_BLOCKTIME', 'KMP_LIBRARY', 'KMP_STACKSIZE', 'KMP_ALIGN_ALLOC', 'KMP_ALL_THREADPRIVATE',
    'KMP_ATOMIC_MODE', 'KMP_CPUINFO_FILE', 'KMP_DUPLICATE_LIB_OK', 'KMP_HANDLE_SIGNALS', 'KMP_INIT_AT_FORK',
    'KMP_LOCK_KIND', 'KMP_MALLOC_POOL_INCR', 'KMP_SETTINGS', 'KMP_TOPOLOGY_METHOD', 'KMP_VERSION', 'KMP_WARNINGS',
    'KMP_HW_SUBSET', 'KMP_PLACE_THREADS', 'KMP_DISP_NUM_BUFFERS', 'KMP_FORKJOIN_BARRIER', 'KMP_FORKJOIN_FRAMES',
    'KMP_HOT_TEAMS_MAX_LEVEL', 'KMP_HOT_TEAMS_MODE', 'KMP_PLAIN_BARRIER', 'KMP_STACKOFFSET', 'KMP_TEAMS_PROC_BIND',
    'KMP_TEAMS_THREAD_LIMIT', 'KMP_TPAUSE', 'KMP_USE_YIELD')
KMP_FOLLOWED_AS = {
    'KMP_DETERMINISTIC_REDUCTION': ('true', '1', 'on', 'yes', 'false', '0', 'off', 'no'),
    'OMP_DISPLAY_AFFINITY': ('false', '0', 'off', 'no'),
}
KMP_FOLLOWED_WITHOUT = {
    'KMP_AFFINITY': ('balanced', 'reset'),
}
MAX_LISTED_LEVELS = 16
KMP_TOOLS = 'OMP_TOOL_LIBRARIES'
OPENBLAS_TIMEOUTS = ('OPENBLAS_THREAD_TIMEOUT', 'GOTO_THREAD_TIMEOUT')
OPENBLAS_SHORT_TIMEOUT = '16'
KMP_FILES = ('libomp.so', 'libomp-', 'libiomp5')
RISKY_SETTINGS = {
    'OMP_DYNAMIC': 'lets teams shrink, and libraries that count on the whole team then skip work',
    'KMP_DUPLICATE_LIB_OK': 'hides a clash of OpenMP runtimes that can crash or give wrong results',
}
OWN_COUNT_PROGRAMS = {
    'ollama': 'num_thread',
    'whisper-*': '-t',
    'llama-bench*': '-t',
}
