"""Cures the two aborts of numba's threading layers: the workqueue's on a second caller, and OpenMP's after a fork.

Each layer is a module whose attributes are the addresses of its C functions. numba reads them once, as it starts.
"""

from __future__ import annotations

import os
import sys

from . import budget, guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# In the order of native/pools/numba.h.
_WORKQUEUE_FUNCTIONS = ("parallel_for", "get_num_threads", "set_num_threads")
# How numba declares `parallel_for` to compiled code, without spaces. Nothing else tells a C function's parameters.
_DECLARATION = "parallel_for_ty=ir.FunctionType(ir.VoidType(),[byte_ptr_t]*5+[intp_t,]*3)"
# The OpenMP layer's library, and its runtime's count from before the launch.
_openmp_count: tuple[Any, int] | None = None


def take_turns(workqueue: Any) -> None:
    guard = budget.c_function("unspin_guard_workqueue")
    parallel = sys.modules.get("numba.np.ufunc.parallel")
    if not guard or not parallel or parallel._is_initialized:
        return
    source = parallel.__loader__.get_source(parallel.__name__)  # type: ignore[union-attr]
    if _DECLARATION not in "".join((source or "").split()):
        raise LookupError("numba's parallel_for is not the one that we know")
    import ctypes

    addresses = [getattr(workqueue, name) for name in _WORKQUEUE_FUNCTIONS]
    functions = (ctypes.c_void_p * len(addresses))(*addresses)
    guard(functions)
    vars(workqueue).update(zip(_WORKQUEUE_FUNCTIONS, functions))  # noqa: B905 (Python 3.8)


def prepare_openmp_layer(omppool: Any) -> None:
    global _openmp_count
    if not budget.c_function("unspin_survives_fork"):
        return
    import ctypes

    _allow_forks(omppool)
    library = ctypes.CDLL(omppool.__file__, os.RTLD_NOLOAD)  # its handle finds the functions of its runtime
    _openmp_count = library, library.omp_get_max_threads()


def restore_openmp_count() -> None:
    """The layer's launch gives numba's maximum to the whole runtime, which may be PyTorch's too."""
    if _openmp_count and budget.count():
        library, count = _openmp_count
        library.omp_set_num_threads(count)


def _allow_forks(omppool: Any) -> None:
    import ctypes

    survives_fork = budget.c_function("unspin_survives_fork")
    survives_fork.argtypes, survives_fork.restype = [ctypes.c_void_p], ctypes.c_bool
    address = omppool.launch_threads
    launch = ctypes.PYFUNCTYPE(None, ctypes.c_int)(address)

    def adopt_child() -> None:
        # The layer ends any child of the process that last launched it. A launch of 0 threads only notes the process.
        if survives_fork(address):
            launch(0)

    os.register_at_fork(after_in_child=lambda: guarded(adopt_child))
