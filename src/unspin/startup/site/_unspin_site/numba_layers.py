"""Cures the two aborts of numba's threading layers: the workqueue's on a second caller, and OpenMP's after a fork.

Each layer is a module whose attributes are the addresses of its C functions. numba reads them once, as it starts.
"""

from __future__ import annotations

import os
import sys

from . import budget, caps, guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PARALLEL = "numba.np.ufunc.parallel"
# How that module declares each C function, without spaces. Nothing else tells their parameters.
_DECLARATIONS = {
    "parallel_for": "parallel_for_ty=ir.FunctionType(ir.VoidType(),[byte_ptr_t]*5+[intp_t,]*3)",
    "get_num_threads": "CFUNCTYPE(c_int)(lib.get_num_threads)",
    "set_num_threads": "CFUNCTYPE(None,c_int)(lib.set_num_threads)",
    "launch_threads": "CFUNCTYPE(None,c_int)(lib.launch_threads)",
}
# In the order of native/pools/numba.h.
_WORKQUEUE_FUNCTIONS = ("parallel_for", "get_num_threads", "set_num_threads")
# A handle on the OpenMP layer's runtime, and its count from before the launch.
_openmp_count: tuple[Any, int] | None = None
_on_start: dict[object, Callable[[], object]] = {}
_is_start_watched = False


def _addresses(layer: Any, *names: str) -> list[int]:
    """Raises unless each function is the one that we know, since a wrong call would crash."""
    parallel: Any = sys.modules[_PARALLEL]
    source = "".join((parallel.__loader__.get_source(_PARALLEL) or "").split())
    for name in names:
        if _DECLARATIONS[name] not in source or type(getattr(layer, name)) is not int:
            raise LookupError(f"numba's {name} is not the one that we know")
    return [getattr(layer, name) for name in names]


def take_turns(workqueue: Any) -> None:
    guard = budget.c_function("unspin_guard_workqueue")
    if not guard or _PARALLEL not in sys.modules or sys.modules[_PARALLEL]._is_initialized:
        return
    import ctypes

    addresses = _addresses(workqueue, *_WORKQUEUE_FUNCTIONS)
    functions = (ctypes.c_void_p * len(addresses))(*addresses)
    guard(functions)
    vars(workqueue).update(zip(_WORKQUEUE_FUNCTIONS, functions))  # noqa: B905 (Python 3.8)
    caps.fit_numba(sys.modules[_PARALLEL])


def prepare_openmp_layer(omppool: Any) -> None:
    global _openmp_count
    survives_fork = budget.c_function("unspin_survives_fork")
    if not survives_fork:
        return
    import ctypes

    # As the loader did for the layer: a runtime in the global scope, where PyTorch puts its own, comes before its own.
    scopes = ctypes.CDLL(None), ctypes.CDLL(omppool.__file__, os.RTLD_NOLOAD)
    library = next(scope for scope in scopes if hasattr(scope, "omp_set_num_threads"))
    _openmp_count = library, library.omp_get_max_threads()
    (address,) = _addresses(omppool, "launch_threads")
    survives_fork.argtypes, survives_fork.restype = [ctypes.c_void_p], ctypes.c_bool
    launch = ctypes.PYFUNCTYPE(None, ctypes.c_int)(address)

    def adopt_child() -> None:
        # The layer ends any child of the process that last launched it. A launch of 0 threads only notes the process.
        if survives_fork(address):
            launch(0)

    os.register_at_fork(after_in_child=lambda: guarded(adopt_child))


def restore_openmp_count() -> None:
    """The layer's launch gives numba's maximum to the whole runtime, which may be PyTorch's too."""
    if _openmp_count and budget.count():
        library, count = _openmp_count
        library.omp_set_num_threads(count)


def when_started(key: object, action: Callable[[], object]) -> None:
    """Runs `action` if an imported numba starts its layer before `forget(key)`.

    Starting it here would settle the layer for the program, and with OpenMP's would end any child that it forks.
    """
    global _is_start_watched
    _on_start[key] = action
    parallel: Any = sys.modules.get(_PARALLEL)
    load = getattr(parallel, "_load_threading_functions", None)
    if _is_start_watched or not load or getattr(parallel, "_is_initialized", True):
        return
    _is_start_watched = True

    def load_and_tell(*arguments: Any, **options: Any) -> Any:
        result = load(*arguments, **options)
        for each in list(_on_start.values()):
            guarded(each, what="limiting numba")
        return result

    parallel._load_threading_functions = load_and_tell


def forget(key: object) -> None:
    _on_start.pop(key, None)
