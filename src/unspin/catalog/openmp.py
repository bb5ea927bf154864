"""Groups of the OpenMP runtimes' variables, and which settings of LLVM's runtime unspin can follow.

The start-up package loads this file too, so it imports nothing.
"""

# These size OpenMP too, but lose to OMP_NUM_THREADS. native/sizing/precedence.c says when each is in force.
HARDWARE_SUBSETS = ("KMP_HW_SUBSET", "KMP_PLACE_THREADS")
WEAK_OPENMP_COUNTS = ("OMP_NUM_THREADS_ALL", *HARDWARE_SUBSETS)

# These pin threads to CPUs, unless they are set to one of the words.
BINDING_VARIABLES = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
UNBOUND_WORDS = ("false", "none", "disabled")

STACK_VARIABLES = ("OMP_STACKSIZE", "GOMP_STACKSIZE", "OMP_STACKSIZE_ALL", "KMP_STACKSIZE")
# How long idle threads spin.
SPIN_VARIABLES = ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT", "KMP_BLOCKTIME", "KMP_LIBRARY")

# Beyond these, unspin leaves the regions to the program's runtime.
MAX_KMP_RUNTIMES = 4  # copies of LLVM's or Intel's in one process
MAX_LISTED_LEVELS = 16  # in OMP_NUM_THREADS or OMP_PROC_BIND

# The rest holds for LLVM's runtime and for Intel's, which is built from it.
KMP_YES = ("true", "1", "on", "yes")
KMP_NO = ("false", "0", "off", "no")

# A variable whose name starts like this asks for something that only the runtime can do, unless it is listed below.
KMP_OWN_PREFIXES = ("KMP_", "INTEL_LIBITTNOTIFY64")
KMP_FOLLOWED = (
    # unspin acts on these, mostly as the runtime's own functions report them.
    *("KMP_BLOCKTIME", "KMP_LIBRARY", "KMP_STACKSIZE"),
    # The runtime does, for unspin's workers as for its own.
    *("KMP_ALIGN_ALLOC", "KMP_ALL_THREADPRIVATE", "KMP_ATOMIC_MODE", "KMP_CPUINFO_FILE", "KMP_DUPLICATE_LIB_OK"),
    *("KMP_HANDLE_SIGNALS", "KMP_INIT_AT_FORK", "KMP_LOCK_KIND", "KMP_MALLOC_POOL_INCR", "KMP_SETTINGS"),
    *("KMP_TOPOLOGY_METHOD", "KMP_VERSION", "KMP_WARNINGS", *HARDWARE_SUBSETS),
    # These tune only the speed of its own teams, or concern `teams`.
    *("KMP_DISP_NUM_BUFFERS", "KMP_FORKJOIN_BARRIER", "KMP_FORKJOIN_FRAMES", "KMP_HOT_TEAMS_MAX_LEVEL"),
    *("KMP_HOT_TEAMS_MODE", "KMP_PLAIN_BARRIER", "KMP_STACKOFFSET", "KMP_TEAMS_PROC_BIND", "KMP_TEAMS_THREAD_LIMIT"),
    *("KMP_TPAUSE", "KMP_USE_YIELD"),
)
# Followed only with one of these values.
KMP_FOLLOWED_AS = {"KMP_DETERMINISTIC_REDUCTION": KMP_YES + KMP_NO, "OMP_DISPLAY_AFFINITY": KMP_NO}
# Followed unless one of these options is on. Its first mention decides, and "no" before it turns it off.
# Under those of KMP_AFFINITY, the runtime moves threads as each of its regions begins or ends.
KMP_FOLLOWED_WITHOUT = {"KMP_AFFINITY": ("balanced", "reset")}
# Names the tools to load, which must see the runtime's own regions.
KMP_TOOLS = "OMP_TOOL_LIBRARIES"
