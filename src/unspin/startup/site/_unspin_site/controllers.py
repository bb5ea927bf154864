"""Reads and changes the size of pools that already exist."""

from __future__ import annotations

import os
import sys

from . import POOLS, budget, forks, guarded, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from unspin.catalog.schema import Accessors

# The count that the program last gave torch.set_num_threads.
torch_choice: int | None = None


class Controller:
    """Reads and sets the size of one loaded copy of a pool. `name` is that of its entry in the catalog."""

    def __init__(self, name: str, get: Callable[[], int], put: Callable[[int], object], per_thread_in: str = ""):
        self.name, self.get, self.put = name, get, put
        self.per_thread_in = per_thread_in  # the library's path, if it keeps a count for each thread
        self.ceiling = POOLS[name].ceiling

    def default_for(self, count: int) -> int:
        if self.name == "pytorch":
            count = budget.within_performance_cores(count)
        return min(count, self.ceiling or count)

    def is_chosen(self) -> bool:
        """Whether one of the user's variables stands in the way of our count."""
        pool = POOLS[self.name]
        return not (pool.accessors and pool.accessors.replace_variables) and budget.is_chosen(*pool.count_names)


def attribute(module: Any, dotted_name: str) -> Any:
    for name in dotted_name.split("."):
        module = getattr(module, name)
    return module


def ask(name: str, function: str) -> Any:
    """Calls a function of an imported pool's module. None, after a warning, if this version lacks it."""
    return guarded(lambda: attribute(sys.modules[POOLS[name].module or ""], function)(), what=f"asking {name}")


def _module_controller(name: str, module: Any, accessors: Accessors) -> Controller:
    get, set_count = attribute(module, accessors.get), attribute(module, accessors.put)
    most = int(attribute(module, accessors.maximum)) if accessors.maximum else sys.maxsize
    int(get())  # so that a getter which has changed fails here

    def put(count: int) -> None:
        guarded(set_count, min(count, most), what=f"resizing {name}")

    return Controller(name, get, put, module.__file__ if accessors.per_thread else "")


def module_controllers(only: str | None = None) -> Iterator[Controller]:
    """Those of imported Python libraries, or of the `only` one. Listing them starts no pool."""
    for pool in POOLS.values():
        if only not in (None, pool.module):
            continue
        if (accessors := pool.accessors) and (pool.name != "opencv" or forks.opencv_can_shrink):
            module = sys.modules.get(accessors.module or pool.module or "")
            # By its own names, since asking a lazy module for one would load it.
            names = getattr(module, "__dict__", ())
            if all(name.partition(".")[0] in names for name in (accessors.get, accessors.put)):
                controller = guarded(_module_controller, pool.name, module, accessors, what=f"resizing {pool.name}")
                if controller:
                    yield controller


def loaded_libraries(*pool_names: str) -> list[Any]:
    """Handles on the loaded libraries whose file or folder name suggests one of these pools. Linux only."""
    name_parts = [part for name in pool_names for part in POOLS[name].path_parts]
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


def openblas_ceiling(library: Any) -> int | None:
    """The most threads that this build can have: 64 in the wheels, 128 in conda's."""
    import ctypes

    get_config = openblas_function(library, "openblas_get_config")
    if not get_config:
        return None
    get_config.restype = ctypes.c_char_p
    settings = dict(word.partition("=")[::2] for word in get_config().decode(errors="replace").split())
    return budget.number(settings.get("MAX_THREADS"))


def _openblas_controller(library: Any) -> Controller:
    import ctypes

    get, set_count = (openblas_function(library, f"openblas_{verb}_num_threads") for verb in ("get", "set"))
    if not (get and set_count):
        raise LookupError(f"{library._name} has no functions for its count")

    def put(count: int) -> None:
        # After a fork the pool is down, and the setter would first restart it at the parent's size.
        try:
            running, used, started = (
                ctypes.c_int.in_dll(library, name)
                for name in ("blas_server_avail", "blas_cpu_number", "blas_num_threads")
            )
        except ValueError:
            running = None
        is_down = running is not None and not running.value and used.value == get()
        if is_down and count <= started.value and threads.is_alone():
            used.value = started.value = count
        else:
            set_count(count)

    controller = Controller("openblas", get, put)
    controller.ceiling = openblas_ceiling(library)
    return controller


def _mkl_controller(library: Any) -> Controller:
    get, set_local = library.MKL_Get_Max_Threads, library.MKL_Set_Num_Threads_Local

    def put(count: int) -> None:
        # MKL follows OpenMP, unless it has a local count, as threadpoolctl leaves. That beats later settings.
        set_local(0)
        if get() != count:
            set_local(count)

    return Controller("mkl", get, put, library._name)


def _blis_controller(library: Any) -> Controller:
    import ctypes

    library.bli_thread_set_num_threads.argtypes = [ctypes.c_int64]
    return Controller("blis", library.bli_thread_get_num_threads, library.bli_thread_set_num_threads, library._name)


def _openmp_controller(library: Any) -> Controller:
    name = "llvm-openmp" if hasattr(library, "__kmpc_fork_call") else "gnu-openmp"
    return Controller(name, library.omp_get_max_threads, library.omp_set_num_threads, library._name)


def _openmp_runtimes(llvm: bool) -> list[Any]:
    """By content, since conda's libgomp can be LLVM's."""
    loaded = loaded_libraries(*(pool.name for pool in POOLS.values() if pool.kind == "openmp"))
    runtimes = (each for each in loaded if hasattr(each, "GOMP_barrier"))
    return [each for each in runtimes if hasattr(each, "__kmpc_fork_call") == llvm]


def sole_llvm_runtime() -> list[Any]:
    """LLVM's or Intel's runtime, unless there are two: any call starts one, and the second to start aborts."""
    runtimes = _openmp_runtimes(llvm=True)
    return runtimes if len(runtimes) == 1 else []


def _native_controllers() -> Iterator[Controller]:
    for make, libraries in (
        (_openblas_controller, pooled_openblas()),
        (_openmp_controller, [*_openmp_runtimes(llvm=False), *sole_llvm_runtime()]),
        (_mkl_controller, loaded_libraries("mkl")),
        (_blis_controller, [each for each in loaded_libraries("blis") if hasattr(each, "bli_thread_set_num_threads")]),
    ):
        for library in libraries:
            if controller := guarded(make, library, what=f"resizing {os.path.basename(library._name)}"):
                yield controller


def set_default(controller: Controller, count: int) -> None:
    """Sets a pool's size, for threads that start later too."""
    controller.put(count)
    if controller.per_thread_in:
        threads.add(controller.per_thread_in, lambda: controller.put(count))


def resize(count: int, defaults: set[int] | None) -> None:
    """Gives `count` to each pool whose size is still one of `defaults`, or with None to every pool."""
    # All are read first, since PyTorch and an OpenMP runtime are two controllers on one pool.
    sizes = [(controller, controller.get()) for controller in (*module_controllers(), *_native_controllers())]
    chosen = []
    for controller, size in sizes:
        if defaults is None:
            set_default(controller, count)
        elif controller.is_chosen() or (controller.name == "pytorch" and torch_choice):
            chosen.append((controller, size))
        elif size != controller.default_for(count) and size in map(controller.default_for, defaults):
            set_default(controller, controller.default_for(count))
    for controller, size in chosen:
        if controller.name == "pytorch" and controller.get() != size:
            controller.put(size)
