"""The OpenMP runtimes. Each reads its variables once, as it starts."""

from unspin.catalog import values
from unspin.catalog.adapter import Pool, Variable

NUM_THREADS = Variable("OMP_NUM_THREADS", "count", values.list_of(values.COUNT))
THREAD_LIMIT = Variable("OMP_THREAD_LIMIT", "limit", values.COUNT)
_DYNAMIC = Variable("OMP_DYNAMIC", "dynamic", values.TRUE_OR_FALSE)
_NESTED = Variable("OMP_NESTED", "other", values.TRUE_OR_FALSE)
_SCHEDULE = Variable("OMP_SCHEDULE", "other", values.free_text("a schedule such as static or dynamic,4"))
_BINDINGS = values.list_of(values.one_of("true", "false", "primary", "master", "close", "spread"))

_STANDARD = (
    NUM_THREADS,
    THREAD_LIMIT,
    _DYNAMIC,
    Variable("OMP_WAIT_POLICY", "wait", values.one_of("active", "passive")),
    Variable("OMP_PROC_BIND", "binding", _BINDINGS),
    Variable("OMP_PLACES", "binding", values.free_text("threads, cores, sockets or a list such as {0,1},{2,3}")),
    Variable("GOMP_CPU_AFFINITY", "binding", values.free_text("a list of CPUs such as 0-3 8")),
    Variable("OMP_MAX_ACTIVE_LEVELS", "other", values.NUMBER),
    _NESTED,
    _SCHEDULE,
    Variable("OMP_STACKSIZE", "other", values.SIZE),
    Variable("GOMP_STACKSIZE", "other", values.SIZE),
    Variable("OMP_CANCELLATION", "other", values.TRUE_OR_FALSE),
)
_ENDLESS = ("infinite", "infinity")
_KMP = (
    Variable("KMP_BLOCKTIME", "wait", values.amount("milliseconds, or infinite", ("ms", "us", "s"), _ENDLESS)),
    Variable("KMP_LIBRARY", "wait", values.one_of("serial", "turnaround", "throughput")),
    Variable("KMP_USE_YIELD", "wait", values.one_of("0", "1", "2")),
    Variable("KMP_AFFINITY", "binding", values.free_text("a policy such as granularity=fine,compact")),
    Variable("KMP_HW_SUBSET", "binding", values.free_text("a subset such as 4c,1t")),
    Variable("KMP_DEVICE_THREAD_LIMIT", "limit", values.COUNT),
    Variable("KMP_STACKSIZE", "other", values.SIZE),
    Variable("KMP_DUPLICATE_LIB_OK", "other", values.SWITCH),
    Variable("KMP_INIT_AT_FORK", "other", values.SWITCH),
)
_SPIN_COUNT = values.amount("a number of turns (with k, M, G or T), or infinite", ("k", "m", "g", "t"), _ENDLESS)

GNU = Pool(
    "gnu-openmp",
    "GNU OpenMP",
    "openmp",
    linux=("libgomp*.so*",),
    macos=("libgomp*.dylib",),
    windows=("libgomp*.dll",),
    variables=(Variable("GOMP_SPINCOUNT", "wait", _SPIN_COUNT), *_STANDARD),
)
LLVM = Pool(
    "llvm-openmp",
    "LLVM OpenMP",
    "openmp",
    linux=("libomp.so*", "libomp-*.so*"),
    macos=("libomp.dylib", "libomp[-.]*.dylib"),
    windows=("libomp.dll", "libomp-*.dll", "libomp140*.dll"),
    thread_names=("openmp_worker",),
    variables=(*_KMP, *_STANDARD),
)
INTEL = Pool(
    "intel-openmp",
    "Intel OpenMP",
    "openmp",
    linux=("libiomp5*.so*",),
    macos=("libiomp5*.dylib",),
    windows=("libiomp5md*.dll",),
    thread_names=("openmp_worker",),
    variables=(*_KMP, *_STANDARD),
)
MICROSOFT = Pool(
    "microsoft-openmp",
    "Microsoft OpenMP",
    "openmp",
    windows=("vcomp*.dll",),
    variables=(NUM_THREADS, _DYNAMIC, _NESTED, _SCHEDULE),
)
