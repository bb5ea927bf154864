"""Reads and changes the size of pools that already exist."""

from __future__ import annotations

import os
import sys

from . import budget, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

OPENMP = ("OMP_NUM_THREADS",)
# The count variables of each pool that has a knob, by its adapter's name.
VARIABLES = {
    "pytorch": ("MKL_NUM_THREADS", *OPENMP),
    "openblas": ("OPENBLAS_NUM_THREADS", "OPENBLAS_DEFAULT_NUM_THREADS", "GOTO_NUM_THREADS", *OPENMP),
    "mkl": ("MKL_NUM_THREADS", *OPENMP),
    "blis": ("BLIS_NUM_THREADS", *OPENMP),
    "gnu-openmp": OPENMP,
    "llvm-openmp": OPENMP,
    "opencv": ("OPENCV_FOR_THREADS_NUM",),
    "numba": ("NUMBA_NUM_THREADS",),
    "numexpr": ("NUMEXPR_NUM_THREADS", *OPENMP, "NUMEXPR_MAX_THREADS"),
    "tokenizers": (),  # the versions that have a knob no longer read rayon's
    "pyarrow": OPENMP,
}
_OPENMP_FILES = ("/libgomp.", "/libgomp-", "/libomp.", "/libomp-", "/libiomp5")
# The most that a library takes by default, or that its wheels can take.
_CEILINGS = {"openblas": 64, "numexpr": 16}

# The count that the program last gave torch.set_num_threads.
torch_choice: int | None = None
# OpenCV joins its threads when it shrinks, which hangs in a forked child unless the parent had stopped them.
opencv_can_shrink = True


class Knob:
    def __init__(self, name: str, get: Callable[[], int], put: Callable[[int], object], per_thread_in: str = ""):
        self.name, self.get, self.put = name, get, put
        self.per_thread_in = per_thread_in  # the library's path, if it keeps a count for each thread

    def default_for(self, count: int) -> int:
        return min(count, _CEILINGS.get(self.name, count))


def _module(name: str, attribute: str) -> Any:
    module = sys.modules.get(name)
    return module if attribute in getattr(module, "__dict__", ()) else None


def module_knobs() -> Iterator[Knob]:
    """Those of imported Python libraries. Listing them starts no pool."""
    if torch := _module("torch", "get_num_threads"):
        yield Knob("pytorch", torch.get_num_threads, torch._C.set_num_threads)
    if (cv2 := _module("cv2", "setNumThreads")) and opencv_can_shrink:
        yield Knob("opencv", cv2.getNumThreads, cv2.setNumThreads)
    if numba := _module("numba.np.ufunc.parallel", "_set_num_threads"):
        most = numba.NUM_THREADS
        yield Knob("numba", numba._get_num_threads, lambda n: numba._set_num_threads(min(n, most)), numba.__file__)
    if numexpr := _module("numexpr", "get_num_threads"):
        yield Knob("numexpr", numexpr.get_num_threads, lambda n: numexpr.set_num_threads(min(n, numexpr.MAX_THREADS)))
    if tokenizers := _module("tokenizers", "set_max_threads"):
        yield Knob("tokenizers", tokenizers.get_max_threads, tokenizers.set_max_threads)
    if pyarrow := _module("pyarrow", "set_cpu_count"):
        yield Knob("pyarrow", pyarrow.cpu_count, pyarrow.set_cpu_count)


def loaded_libraries(*name_parts: str) -> list[Any]:
    """Handles on the loaded libraries whose file or folder name holds one of these. Linux only."""
    try:
        with open("/proc/self/maps", "rb") as maps:
            paths = {os.fsdecode(line.split(None, 5)[-1].rstrip(b"\n")) for line in maps if b".so" in line}
        paths = {path for path in paths if any(part in "/".join(path.split("/")[-2:]) for part in name_parts)}
        if not paths:
            return []
        import ctypes
    except (OSError, ImportError):
        return []
    libraries = []
    for path in sorted(paths):
        try:
            libraries.append(ctypes.CDLL(path, os.RTLD_NOLOAD))
        except OSError:
            continue  # replaced on disk, or mapped as data
    return libraries


def openblas_function(library: Any, name: str) -> Any:
    """Wheels rename OpenBLAS's public functions."""
    names = (f"{prefix}{name}{suffix}" for prefix in ("", "scipy_") for suffix in ("", "64_", "_64"))
    return next((getattr(library, each) for each in names if hasattr(library, each)), None)


def pooled_openblas() -> list[Any]:
    """The loaded copies of OpenBLAS that keep a pool of their own. An OpenMP build follows its runtime."""
    copies = ((each, openblas_function(each, "openblas_get_parallel")) for each in loaded_libraries("openblas"))
    return [library for library, get_parallel in copies if get_parallel and get_parallel() == 1]


def _openblas_knob(library: Any) -> Knob:
    import ctypes

    def put(count: int) -> None:
        # After a fork the pool is down, and the setter would first restart it at the parent's size.
        try:
            running, used, started = (
                ctypes.c_int.in_dll(library, name)
                for name in ("blas_server_avail", "blas_cpu_number", "blas_num_threads")
            )
        except ValueError:
            running = None
        if running is not None and not running.value and count <= started.value and threads.is_alone():
            used.value = started.value = count
        else:
            openblas_function(library, "openblas_set_num_threads")(count)

    return Knob("openblas", openblas_function(library, "openblas_get_num_threads"), put)


def _mkl_knob(library: Any) -> Knob:
    def put(count: int) -> None:
        # MKL follows OpenMP, unless it has a local count, as threadpoolctl leaves. That beats later settings.
        library.MKL_Set_Num_Threads_Local(0)
        if library.MKL_Get_Max_Threads() != count:
            library.MKL_Set_Num_Threads_Local(count)

    return Knob("mkl", library.MKL_Get_Max_Threads, put, library._name)


def _openmp_runtimes(llvm: bool) -> list[Any]:
    """By content, since conda's libgomp can be LLVM's."""
    runtimes = (each for each in loaded_libraries(*_OPENMP_FILES) if hasattr(each, "GOMP_barrier"))
    return [each for each in runtimes if hasattr(each, "__kmpc_fork_call") == llvm]


def sole_llvm_runtime() -> list[Any]:
    """LLVM's or Intel's runtime, unless there are two: any call starts one, and the second to start aborts."""
    runtimes = _openmp_runtimes(llvm=True)
    return runtimes if len(runtimes) == 1 else []


def _native_knobs() -> Iterator[Knob]:
    yield from map(_openblas_knob, pooled_openblas())
    for name, runtimes in (("gnu-openmp", _openmp_runtimes(llvm=False)), ("llvm-openmp", sole_llvm_runtime())):
        for library in runtimes:
            yield Knob(name, library.omp_get_max_threads, library.omp_set_num_threads, library._name)
    yield from map(_mkl_knob, loaded_libraries("/libmkl_rt"))
    for library in loaded_libraries("blis"):
        if hasattr(library, "bli_thread_set_num_threads"):
            import ctypes

            library.bli_thread_set_num_threads.argtypes = [ctypes.c_int64]
            yield Knob("blis", library.bli_thread_get_num_threads, library.bli_thread_set_num_threads, library._name)


def set_default(knob: Knob, count: int) -> None:
    """Sets a pool's size, for threads that start later too."""
    knob.put(count)
    if knob.per_thread_in:
        threads.add(knob.per_thread_in, lambda: knob.put(count))


def resize(count: int, defaults: set[int] | None) -> None:
    """Gives `count` to each pool whose size is still one of `defaults`, or with None to every pool."""
    # All are read first, since PyTorch and an OpenMP runtime are two knobs on one pool.
    sizes = [(knob, knob.get()) for knob in (*module_knobs(), *_native_knobs())]
    chosen = []
    for knob, size in sizes:
        if defaults is None:
            set_default(knob, count)
        elif budget.is_chosen(*VARIABLES[knob.name]) or (knob.name == "pytorch" and torch_choice):
            chosen.append((knob, size))
        elif size != knob.default_for(count) and size in map(knob.default_for, defaults):
            set_default(knob, knob.default_for(count))
    for knob, size in chosen:
        if knob.name == "pytorch" and knob.get() != size:
            knob.put(size)
