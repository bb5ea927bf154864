"""`limit()`."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple, SupportsIndex

from unspin.plan.variables import checked_count
from unspin.startup import inside

_Undo = Callable[[], object]
_lock = threading.RLock()
# For each count, the blocks that hold it, oldest first, and how each puts back what it found.
_holders: dict[Hashable, dict[object, _Undo]] = {}


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class _Count(NamedTuple):
    key: Hashable
    is_per_thread: bool
    put: Callable[[int], object]
    undo: _Undo


def limit(threads: SupportsIndex) -> contextlib.AbstractContextManager[None]:
    """Within a `with` block, sets every loaded pool that can be changed to `threads`, and restores each afterwards.

    Python threads that start inside the block get the limit too. `pools()` says which pools can be changed.
    """
    return _limited(checked_count(threads))


def _module_counts(only: str | None = None) -> Iterator[_Count]:
    for each in inside.controllers.module_controllers(only):
        yield _Count(each.name, bool(each.per_thread_in), each.put, functools.partial(each.put, each.get()))


def _all_counts() -> list[_Count]:
    """In the order in which they are set and restored: PyTorch overrides its OpenMP runtime, and MKL follows both."""
    import threadpoolctl

    modules = list(_module_counts())  # first, since PyTorch's first use sets OpenMP's count
    libraries = threadpoolctl.ThreadpoolController().lib_controllers
    handles = [library.dynlib for library in libraries if library.internal_api == "mkl"]
    if handles:  # MKL loads its OpenMP runtime at its first call
        handles[0].MKL_Get_Max_Threads()
        libraries = threadpoolctl.ThreadpoolController().lib_controllers
    counts = []
    for library in libraries:
        if library.internal_api != "mkl":  # which threadpoolctl would leave with a thread-local count
            is_per_thread = library.internal_api != "openblas" or library.threading_layer == "openmp"
            # threadpoolctl lets only the first thread that tried resize OpenBLAS's own pool.
            own = not is_per_thread and inside.controllers.openblas_function(library.dynlib, "openblas_set_num_threads")
            put = own or library.set_num_threads
            counts.append(_Count(library.filepath, is_per_thread, put, functools.partial(put, library.num_threads)))
    counts += modules
    for handle in (*handles, *inside.controllers.mkl_in_pytorch()):
        copy, key = inside.mkl.Mkl(handle), handle._name
        counts += _Count(key, True, copy.put, copy.save_local()), _Count(key, False, lambda _: None, copy.save_shared())
    return counts


class _Block:
    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._owner = threading.get_ident()
        self._new_threads: set[int] = set()
        self._counts: dict[Hashable, _Count] = {}

    def hold(self, counts: list[_Count]) -> None:
        """They are all read before any is set, since several can be one pool's."""
        for count in counts:
            key = count.key, count.is_per_thread and self._owner
            self._counts[key] = count
            _holders.setdefault(key, {}).setdefault(self, count.undo)
            count.put(self._threads)

    def hold_numba(self) -> None:
        with _lock:
            counts, thread = list(_module_counts("numba")), threading.get_ident()
            if thread == self._owner:
                self.hold(counts)
            else:
                self._counts.update((count.key, count) for count in counts)
            if thread == self._owner or thread in self._new_threads:
                self.limit_thread()  # numba's start resets OpenMP's count

    def limit_thread(self) -> None:
        self._new_threads.add(threading.get_ident())
        for count in list(self._counts.values()):
            if count.is_per_thread:
                count.put(self._threads)

    def release(self) -> None:
        for key in filter(_holders.__contains__, self._counts):
            blocks = list(_holders[key])
            later, undo = blocks[blocks.index(self) + 1 :], _holders[key].pop(self)
            if later:  # blocks of several threads or tasks overlap, and the last to end restores the first size
                _holders[key][later[0]] = undo
            else:
                undo()
            if not _holders[key]:
                del _holders[key]


@contextlib.contextmanager
def _limited(threads: int) -> Iterator[None]:
    block = _Block(threads)
    try:
        with _lock:
            block.hold(_all_counts())
        inside.threads.add(block, block.limit_thread)
        inside.numba_layers.when_started(block, block.hold_numba)
        yield
    finally:
        inside.numba_layers.forget(block)
        inside.threads.remove(block)
        with _lock:
            block.release()
