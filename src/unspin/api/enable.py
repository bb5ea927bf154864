"""`enable()`."""

import ctypes
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, SupportsIndex

from unspin import native
from unspin.api.idle_spin import shorten_idle_spin
from unspin.api.pools import is_adjustable
from unspin.catalog import POOLS
from unspin.errors import UnspinWarning
from unspin.launch import openblas
from unspin.plan import environment
from unspin.plan.variables import checked_count
from unspin.startup import handover, inside
from unspin.startup.imports import StandardImports
from unspin.system.budget import read_budget

_REPORT_BYTES = 1 << 16
_lock = threading.Lock()
# Whether the first call has shortened the spins and sized the pools. A later one only changes a count on request.
_settled = False


@dataclass(frozen=True)
class Enabled:
    """What `enable()` did. It is true when OpenMP regions now run on unspin's runtime."""

    active: bool
    reason: str | None = None  # why it is not active
    libraries: int = 0  # how many loaded libraries this call took over
    threads: int | None = None  # the count that pools now default to; None where counts are kept
    left_out: tuple[str, ...] = ()  # one line for each thing that stays as it was
    _library: ctypes.CDLL | None = field(default=None, repr=False, compare=False)

    @property
    def regions(self) -> int:
        """How many regions the runtime has run in this process so far."""
        if self._library is None:
            return 0
        count = self._library["unspin_regions"]
        count.restype = ctypes.c_ulong
        return int(count())

    def __bool__(self) -> bool:
        return self.active

    def __str__(self) -> str:
        state = "adaptive OpenMP runtime on" if self.active else f"no adaptive OpenMP runtime ({self.reason})"
        count = f"{self.threads} thread{'s' * (self.threads != 1)} per pool" if self.threads else "counts unchanged"
        return "\n".join([f"unspin: {state}, {count}", *(f"  left out: {line}" for line in self.left_out)])

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))


def enable(
    threads: SupportsIndex | None = None,
    *,
    keep_threads: bool = False,
    keep_openblas: bool = False,
    no_folding: bool = False,
) -> Enabled:
    """Puts this interpreter on unspin's runtime, before or after its libraries are imported. It cannot be undone.

    Pools that are still at their default size get the budget. `threads` sets them all instead, whatever the variables
    say, and `keep_threads` changes no count. `keep_openblas` leaves OpenBLAS's code as it is, and `no_folding` runs
    each member of a team on its own thread. Whatever it cannot do is in the result, and in an UnspinWarning.
    """
    count = None if threads is None else checked_count(threads)
    if count and keep_threads:
        raise ValueError("threads changes counts and keep_threads forbids that: give one of them")
    if environment.is_disabled(os.environ):
        return Enabled(False, f"{environment.DISABLE} is set")
    with _lock, StandardImports():
        if keep_openblas:
            os.environ[environment.KEEP_OPENBLAS] = "1"
        if no_folding:
            os.environ[environment.NO_FOLDING] = "1"
        result = _enable(count, keep_threads)
    if not result.active or result.left_out:
        warnings.warn(str(result), UnspinWarning, stacklevel=2)
    return result


def _enable(count: int | None, keep_threads: bool) -> Enabled:
    global _settled
    launched = handover.asks_for_runtime(os.environ) and inside.budget.c_function("unspin_enable")
    if keep_threads:
        inside.budget.keeps_counts = True
        os.putenv(environment.THREADS, "keep")  # a library that is yet to load has no defaults
    library, reason = _load()
    if keep_threads:
        _keep_from_children(environment.THREADS, "keep")
    taken, left_out, cures = 0, [], []
    if library:
        report = ctypes.create_string_buffer(_REPORT_BYTES)
        taken = library.unspin_enable(report, ctypes.c_size_t(_REPORT_BYTES))
        left_out = os.fsdecode(report.value).splitlines()
        if taken < 0:
            return Enabled(False, f"refused, since that would be unsafe: {'; '.join(left_out)}")
        if not environment.is_switched_on(environment.KEEP_OPENBLAS, os.environ):
            cures = openblas.cure_loaded(library)
    left_out += [line for cure in cures for line in cure.left_out()]
    if not (_settled or launched):
        left_out += shorten_idle_spin([os.path.realpath(cure.library) for cure in cures if cure.loops])
    if count or not (_settled or launched):
        left_out += _size_pools(count, has_library=library is not None)
    inside.install()
    _settled = True
    return Enabled(library is not None, reason, taken, inside.budget.count(), tuple(left_out), library)


def _keep_from_children(name: str, value: str) -> None:
    os.putenv(name, os.environ[name]) if name in os.environ else os.unsetenv(name)
    inside.variables.put_default(name, value)


def _load() -> tuple[ctypes.CDLL | None, str | None]:
    # The copy that `unspin run` preloaded may be another installation's, and two must not compete.
    if inside.budget.c_function("unspin_enable"):
        return ctypes.PyDLL(None), None
    path = native.library_path()
    if path is None:
        return None, native.why_missing()
    try:
        # PyDLL keeps the GIL, so that no other Python thread imports a library or starts a region meanwhile.
        return ctypes.PyDLL(path, os.RTLD_GLOBAL), None
    except OSError as error:
        return None, str(error)


def _size_pools(asked: int | None, has_library: bool) -> Iterator[str]:
    whole, sizing = read_budget(), inside.budget
    if asked:
        sizing.own_counts, sizing.overrides_variables, sizing.keeps_counts = sizing.Counts.exactly(asked), True, False
    elif not has_library and not sizing.number(os.environ.get(environment.THREADS)):
        sizing.own_counts = sizing.Counts.exactly(min(whole.threads, sizing.count() or whole.threads))
    counts = sizing.counts()
    if counts is None:
        return
    count = counts.other
    if asked:
        # For libraries that load later: each pool's own variable beats OMP_NUM_THREADS.
        for name in {choice[0] for pool in POOLS.values() if (choice := pool.count_from(os.environ))}:
            inside.variables.put_default(name, count)
    inside.libraries.set_all_variables()
    library_defaults = {size for size in (whole.logical_cpus, whole.physical_cores, whole.online_cpus) if size}
    inside.controllers.resize(counts, None if asked else set(map(sizing.Counts.exactly, library_defaults)))
    if sys.platform != "linux":
        _resize_with_threadpoolctl(count, library_defaults)
    for pool in POOLS.values():
        if pool.module in sys.modules and not is_adjustable(pool) and count != whole.logical_cpus:
            yield f"{pool.title} cannot resize a pool that it has started; call enable() before using it"


def _resize_with_threadpoolctl(count: int, defaults: set[int]) -> None:
    """Where there is no /proc to list the loaded libraries."""
    import threadpoolctl

    libraries = threadpoolctl.ThreadpoolController().lib_controllers
    for library in sorted(libraries, key=lambda one: one.internal_api == "mkl"):  # last, since it follows OpenMP
        names = POOLS.get(library.internal_api, POOLS["pytorch"]).count_names
        if inside.budget.overrides_variables or (
            library.num_threads in defaults and not inside.budget.is_chosen(*names)
        ):
            (inside.mkl.Mkl(library.dynlib).put if library.internal_api == "mkl" else library.set_num_threads)(count)
