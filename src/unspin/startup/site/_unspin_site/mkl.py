"""Sizes MKL as its variables would, through its public functions.

With its dynamic mode off, or with a thread-local count above 1, PyTorch's batched LU fails or hangs in MKL. So unspin
brings about neither: MKL follows OpenMP's count, and keeps its own cap at the machine's cores.
"""

from __future__ import annotations

import _thread
import os

from . import budget

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Once it has a count of its own, MKL never follows OpenMP again.
_has_own_count = False
# `ours`: the local count that we last set, and the program's that it replaced.
_thread_state = _thread._local()


def _physical_cores() -> int:
    cores = set()
    try:
        for cpu in os.sched_getaffinity(0):
            with open(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list") as siblings:
                cores.add(siblings.read())
    except (AttributeError, OSError):
        return budget.logical_cpus()
    return len(cores)


def note_programs_choice() -> None:
    _thread_state.ours = 0, None


class Mkl:
    """One loaded copy. The one that is linked into PyTorch's wheels lacks some functions."""

    def __init__(self, library: Any) -> None:
        self.get: Callable[[], int] = library.MKL_Get_Max_Threads
        self._swap_local = library.MKL_Set_Num_Threads_Local  # 0 is none
        self._set_for_all = getattr(library, "MKL_Set_Num_Threads", None)
        self._is_dynamic = getattr(library, "MKL_Get_Dynamic", bool)

    def _local(self) -> int:
        local: int = self._swap_local(0)
        self._swap_local(local)
        return local

    def programs_count(self) -> int | None:
        """What torch.set_num_threads gave this thread, as it turned the dynamic mode off."""
        local = 0 if self._is_dynamic() else self._local()
        ours, replaced = getattr(_thread_state, "ours", (0, None))
        return (replaced if local == ours else local) if local else None

    def put(self, count: int) -> None:
        """Call once OpenMP has this count."""
        global _has_own_count
        chosen = self.programs_count()
        self._set_local(0, None)
        if chosen:
            self._set_local(min(chosen, count), chosen)
        elif (size := self.get()) > count or (size < count and size < _physical_cores()):
            if self._set_for_all:
                _has_own_count = True
                self._set_for_all(count)
            elif count == 1:
                self._set_local(1, None)

    def _set_local(self, local: int, programs: int | None) -> None:
        self._swap_local(local)
        _thread_state.ours = local, programs

    def save_local(self) -> Callable[[], object]:
        """A function that gives this thread back the local count that it has now, or none."""
        local, ours = self._local(), getattr(_thread_state, "ours", (0, None))

        def restore() -> None:
            self._swap_local(local)
            _thread_state.ours = ours

        return restore

    def save_shared(self) -> Callable[[], object]:
        """A function that undoes what `put` does for all threads."""
        local = self._swap_local(0)
        size = self.get()
        self._swap_local(local)
        return lambda: _has_own_count and self._set_for_all and self._set_for_all(size)
