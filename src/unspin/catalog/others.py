"""What is known of libraries that need no entry, since they keep no pool or unspin does nothing for them."""

# Closed libraries: unspin reads none of their code and writes nothing into them. These are how their names start.
CLOSED_PREFIXES = (
    # Intel's. Open builds of TBB, MPI and hwloc have the same names. _mklinit is mkl-service's probe.
    *("libmkl", "_mklinit", "libiomp", "libipp", "libonedal", "libtbb", "libimf", "libsvml", "libintlc", "libirc"),
    *("libirng", "libifcore", "libifport", "libsycl", "libur_", "libumf", "libtcm", "libccl", "libmpi.", "libintelocl"),
    *("libimalloc", "libomptarget", "libarcher", "libhwloc"),
    # NVIDIA's, Arm's, and other makers' OpenMP runtimes.
    *("libcuda", "libcublas", "libcudnn", "libcufft", "libcufile", "libcupti", "libcurand", "libcusolver"),
    *("libcusparse", "libcutensor", "libnpp", "libnv", "libarmpl", "libamath", "libcraymp", "libfjomp"),
)
CLOSED_FOLDER = "/intel/oneapi/"  # and all that is under this

# One export of each user of OpenMP whose thread-locals are scratch, or matter on the calling thread alone.
# `enable()` may move its regions to new threads.
STATELESS_EXPORTS = (
    "XGBoosterCreate",
    "LGBM_BoosterCreate",
    "_ZN5faiss14IndexFlatCodes5resetEv",
    "dnnl_version",
    "openblas_get_config",
)

# Real variables that resemble an entry's, and so are no slips of the pen.
LOOKALIKE_VARIABLES = (
    r"OMP_(NUM_TEAMS|TEAMS_THREAD_LIMIT|\w+_(ALL|DEV(_\d+)?))|KMP_(TEAMS_THREAD_LIMIT|ALL_THREADS|MAX_THREADS)"
    r"|KMP_STACKOFFSET|GOTO_THREAD_TIMEOUT|GOTOBLAS_MAIN_FREE|BLIS_NT|NUMBA_THREADING_LAYER_PRIORITY|NPROCS?"
)
