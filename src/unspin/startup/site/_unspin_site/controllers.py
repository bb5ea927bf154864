"""Reads and changes the size of pools that already exist."""

from __future__ import annotations

import _thread
import os
import sys

from . import POOLS, budget, forks, guarded, mkl, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from unspin.catalog.schema import Accessors

    from .budget import Counts

# The count that the program last gave torch.set_num_threads.
torch_choice: int | None = None
# The pools that were once found at a size of the program's, which a later default may happen to equal.
_programs_own: set[tuple[str, str]] = set()
# The counts that pools will get at their first use.
_waiting_defaults: dict[str, int] = {}
_handles: dict[str, Any] = {}
# What was found when last there was a look, each with what it was found from.
_listing: tuple[bytes | None, list[str]] = None, []
_found: tuple[list[str], list[Controller]] = [], []


class Controller:
    """Reads and sets the size of one loaded copy of a pool. `name` is that of its entry in the catalog."""

    def __init__(self, name: str, get: Callable[[], int], put: Callable[[int], object], per_thread_in: str = ""):
        self.name, self.get, self.put = name, get, put
        self.per_thread_in = per_thread_in  # the library's path, if it keeps a count for each thread
        self.path = per_thread_in  # tells its copies apart
        self.put_in_new_thread = put
        self.ceiling = POOLS[name].ceiling

    def default_for(self, counts: Counts) -> int:
        count = counts.of(self.name)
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

    controller = Controller(name, get, put, module.__file__ if accessors.per_thread else "")
    controller.ceiling = min(controller.ceiling or most, most)
    return controller


def _pytorch_library() -> Any:
    """A handle that finds the functions of PyTorch's own OpenMP runtime and MKL, except on Windows."""
    path = getattr(sys.modules.get("torch._C"), "__file__", None)
    return _handle(path) if path else None


def mkl_in_pytorch() -> list[Any]:
    library = _pytorch_library()
    return [library] if hasattr(library, "MKL_Set_Num_Threads_Local") else []


def _pytorch_controller(name: str, torch: Any, accessors: Accessors) -> Controller:
    """Through its OpenMP runtime. Its own setter breaks MKL (see mkl.py), starts threads, and cannot be undone."""
    library, controller = _pytorch_library(), _module_controller(name, torch, accessors)
    if not hasattr(library, "omp_set_num_threads"):
        return Controller(name, controller.get, lambda _: None) if torch._C.has_mkl else controller

    copy = mkl.Mkl(library) if mkl_in_pytorch() else None

    def put(count: int) -> None:
        controller.get()  # in each thread, its first use overwrites OpenMP's count with MKL's
        # With MKL's dynamic mode off, only a team of one is safe, so the program keeps that.
        library.omp_set_num_threads(1 if copy and copy.programs_count() == 1 else count)
        if copy:
            copy.put(count)

    def put_in_new_thread(count: int) -> None:
        # Where it can, it leaves that first use to take up a count that the program chooses meanwhile.
        library.omp_set_num_threads(count)
        if budget.overrides_variables or not copy or copy.get() != count:
            put(count)

    through_openmp = Controller(name, controller.get, put, library._name)
    through_openmp.put_in_new_thread = put_in_new_thread
    return through_openmp


def note_torch_choice(count: int) -> None:
    global torch_choice
    torch_choice = count
    mkl.note_programs_choice()
    if library := _pytorch_library():
        threads.remove(("pytorch", library._name))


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
                make = _pytorch_controller if pool.name == "pytorch" else _module_controller
                if controller := guarded(make, pool.name, module, accessors, what=f"resizing {pool.name}"):
                    yield controller


def _handle(path: str) -> Any:
    """On a library that is loaded already. None if it was replaced on disk, or is mapped as data."""
    if path not in _handles:
        try:
            import ctypes

            _handles[path] = ctypes.CDLL(path, getattr(os, "RTLD_NOLOAD", 0))
        except (OSError, ImportError):
            return None
    return _handles[path]


def _code_size() -> bytes | None:
    """How much code is mapped, which changes with any library that loads."""
    try:
        with open("/proc/self/status", "rb", buffering=0) as status:
            return status.read().partition(b"\nVmLib:")[2].partition(b"\n")[0] or None
    except OSError:
        return None


def _pool_paths() -> list[str]:
    """The loaded files that may be a pool's. Reading the maps takes milliseconds, so it is not repeated needlessly."""
    global _listing
    size = _code_size()
    if size is None or size != _listing[0]:
        parts = [os.fsencode(part) for pool in POOLS.values() for part in pool.path_parts]
        try:
            with open("/proc/self/maps", "rb") as maps:
                paths = {line.split(None, 5)[-1].rstrip(b"\n") for line in maps if b".so" in line}
        except OSError:
            paths = set()
        _listing = size, sorted(os.fsdecode(path) for path in paths if any(part in path for part in parts))
    return _listing[1]


def _handles_on(paths: list[str], *pool_names: str) -> list[Any]:
    """For those whose file or folder name suggests one of these pools."""
    parts = [part for name in pool_names for part in POOLS[name].path_parts]
    handles = (_handle(path) for path in paths if any(part in "/".join(path.split("/")[-2:]) for part in parts))
    return [handle for handle in handles if handle]


def openblas_function(library: Any, name: str) -> Any:
    """Wheels rename OpenBLAS's public functions."""
    names = (f"{prefix}{name}{suffix}" for prefix in ("", "scipy_") for suffix in ("", "64_", "_64"))
    return next((getattr(library, each) for each in names if hasattr(library, each)), None)


def pooled_openblas() -> list[Any]:
    """The loaded copies of OpenBLAS that keep a pool of their own. An OpenMP build follows its runtime."""
    copies = (
        (each, openblas_function(each, "openblas_get_parallel")) for each in _handles_on(_pool_paths(), "openblas")
    )
    return [library for library, get_parallel in copies if get_parallel and get_parallel() == 1]


def _openblas_config(library: Any) -> dict[str, str]:
    import ctypes

    get_config = openblas_function(library, "openblas_get_config")
    if not get_config:
        return {}
    get_config.restype = ctypes.c_char_p
    return dict(word.partition("=")[::2] for word in get_config().decode(errors="replace").split())


def openblas_ceiling(library: Any) -> int | None:
    """The most threads that this build can have: 64 in the wheels, 128 in conda's."""
    return budget.number(_openblas_config(library).get("MAX_THREADS"))


def _has_openblas_that_cannot_grow() -> bool:
    """This build crashes with more threads than it was loaded with."""
    return any(
        {"0.3.28", "USE_OPENMP"} <= set(_openblas_config(each)) for each in _handles_on(_pool_paths(), "openblas")
    )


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
    controller.path, controller.ceiling = library._name, openblas_ceiling(library)
    return controller


def _mkl_controller(library: Any) -> Controller:
    copy = mkl.Mkl(library)
    return Controller("mkl", copy.get, copy.put, library._name)


def _blis_controller(library: Any) -> Controller:
    import ctypes

    library.bli_thread_set_num_threads.argtypes = [ctypes.c_int64]
    return Controller("blis", library.bli_thread_get_num_threads, library.bli_thread_set_num_threads, library._name)


def _openmp_controller(library: Any) -> Controller:
    name = "llvm-openmp" if hasattr(library, "__kmpc_fork_call") else "gnu-openmp"
    return Controller(name, library.omp_get_max_threads, library.omp_set_num_threads, library._name)


def _openmp_runtimes(llvm: bool) -> list[Any]:
    """By content, since conda's libgomp can be LLVM's."""
    loaded = _handles_on(_pool_paths(), *(pool.name for pool in POOLS.values() if pool.kind == "openmp"))
    runtimes = (each for each in loaded if hasattr(each, "GOMP_barrier"))
    return [each for each in runtimes if hasattr(each, "__kmpc_fork_call") == llvm]


def _sole_llvm_runtime() -> list[Any]:
    """LLVM's or Intel's runtime, unless there are two: any call starts one, and the second to start aborts."""
    runtimes = _openmp_runtimes(llvm=True)
    return runtimes if len(runtimes) == 1 else []


def _make_native_controllers(paths: list[str]) -> Iterator[Controller]:
    blis = [each for each in _handles_on(paths, "blis") if hasattr(each, "bli_thread_set_num_threads")]
    for make, libraries in (
        (_openblas_controller, pooled_openblas()),
        (_openmp_controller, [*_openmp_runtimes(llvm=False), *_sole_llvm_runtime()]),
        (_mkl_controller, _handles_on(paths, "mkl")),  # after OpenMP, which it follows
        (_blis_controller, blis),
    ):
        for library in libraries:
            if controller := guarded(make, library, what=f"resizing {os.path.basename(library._name)}"):
                yield controller


def native_controllers() -> list[Controller]:
    """Those of the loaded C libraries, on Linux. Listing them starts none, and a forked child inherits the list."""
    global _found
    if (paths := _pool_paths()) != _found[0]:
        _found = paths, list(_make_native_controllers(paths))
    return _found[1]


def set_default(controller: Controller, count: int) -> None:
    """Sets a pool's size, for threads that start later too."""
    controller.put(count)
    if controller.per_thread_in:
        threads.add((controller.name, controller.per_thread_in), lambda: controller.put_in_new_thread(count))


def _before_first_use(module: Any, names: tuple[str, ...], action: Callable[[], object]) -> None:
    places = [(attribute(module, path), name) for path, _, name in (each.rpartition(".") for each in names)]
    originals = [getattr(owner, name) for owner, name in places]
    lock, pending = _thread.RLock(), [action]

    def preceded(original: Any) -> Any:
        def act_first(*arguments: Any, **options: Any) -> Any:
            with lock:
                if pending:
                    pending.pop()()
                    for place, function in zip(places, originals):  # noqa: B905 (Python 3.8)
                        setattr(*place, function)
            return original(*arguments, **options)

        return act_first

    for place, function in zip(places, originals):  # noqa: B905
        setattr(*place, preceded(function))


def _replace_default(controller: Controller, count: int) -> None:
    """A worker may never use the pool, so it starts no thread for it."""
    pool = POOLS[controller.name]
    if pool.count_kind == "openmp" and count > controller.get() and _has_openblas_that_cannot_grow():
        return
    if pool.name in _waiting_defaults:
        _waiting_defaults[pool.name] = count
    elif count > 1 and pool.accessors and (uses := pool.accessors.first_uses):

        def put() -> None:
            controller.put(_waiting_defaults.pop(pool.name))

        _waiting_defaults[pool.name] = count
        guarded(_before_first_use, sys.modules[pool.module or ""], uses, put, what=f"resizing {pool.name}")
    else:
        set_default(controller, count)


def resize(counts: Counts, defaults: set[Counts] | None) -> None:
    """Gives its count to each pool whose size is still one of `defaults`, or with None to every pool."""
    # All are read first, since PyTorch and an OpenMP runtime are two controllers on one pool.
    loaded = (*module_controllers(), *native_controllers())
    sizes = [(each, (defaults and _waiting_defaults.get(each.name)) or each.get()) for each in loaded]
    sizes.sort(key=lambda pair: pair[0].name == "pytorch")  # it has the last word on that pool
    chosen = []
    if defaults is None:
        _programs_own.clear()
        _waiting_defaults.update(dict.fromkeys(_waiting_defaults, counts.other))
    for controller, size in sizes:
        if defaults is None:
            set_default(controller, counts.of(controller.name))
        elif controller.is_chosen() or (torch_choice and controller.name in ("pytorch", "mkl")):
            chosen.append((controller, size))
        elif size not in map(controller.default_for, defaults):
            _programs_own.add((controller.name, controller.path))
        elif size != controller.default_for(counts) and (controller.name, controller.path) not in _programs_own:
            _replace_default(controller, controller.default_for(counts))
    for controller, size in chosen:
        if controller.name == "pytorch" and controller.get() != size:
            controller.put(size)
