"""This process's thread count, and the settings that stand in its way."""

from __future__ import annotations

import os

from . import OPENMP_COUNTS, POOLS, variables
from .foreign import c_function as c_function
from .foreign import c_text_function

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHARE, MOST = "UNSPIN_SHARE", "UNSPIN_MOST_THREADS"  # described in native/sizing/share.h
WORKERS = "UNSPIN_WORKERS"


def _field(index: int) -> Any:
    """collections is slow to import."""
    return property(lambda counts: counts[index])


class Counts(tuple):  # type: ignore[type-arg]
    """A share, and the count of each kind of pool in it. native/sizing/counts.c has the rule."""

    cpus, most, openmp, openblas, tbb, other = map(_field, range(6))

    @classmethod
    def exactly(cls, threads: int) -> Counts:
        return cls([threads] * 6)

    def of(self, pool_name: str) -> int:
        return int(getattr(self, POOLS[pool_name].count_kind))


# Replace the rule's in this process alone: set by enable(), and in a gunicorn master.
own_counts: Counts | None = None
# For the pools that cannot be resized, in a worker whose counts change from job to job.
lasting_count: int | None = None
# The program asked enable() for a count, which so beats the variables that its launcher set.
overrides_variables = False
keeps_counts = False


def number(text: str | None) -> int | None:
    text = (text or "").strip()
    return (int(text) or None) if text.isascii() and text.isdigit() and len(text) < 10 else None


def logical_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _host() -> str:
    return os.uname().nodename if hasattr(os, "uname") else ""


def share_entries(counts: Counts) -> dict[str, str]:
    return {SHARE: f"{counts.cpus}@{_host()}", MOST: str(counts.most)}


def recorded_share() -> int | None:
    threads, _, host = os.environ.get(SHARE, "").partition("@")
    return number(threads) if host == _host() else None


def counts(workers: int = 1, whole: Counts | None = None) -> Counts | None:
    """Those of this process, or of each of so many workers that divide them or `whole`. None where none may change."""
    return counts_within(whole or own_counts, workers)


def counts_within(whole: Counts | None, workers: int) -> Counts | None:
    """With no `whole`, the workers divide what the rule gives this process now."""
    asked = os.environ.get("UNSPIN_THREADS")
    if keeps_counts or (asked == "keep" and not overrides_variables):
        return None
    # --threads is the count of every process, and --workers has divided already.
    if number(asked) or number(os.environ.get(WORKERS)):
        workers = 1
    if whole and workers <= 1:
        return whole
    if exact := number(asked):
        return Counts.exactly(exact)
    if native := c_text_function("unspin_counts"):
        return Counts(map(int, native(*(whole or (0, 0))[:2], workers).split()))
    return _counts_without_library(workers, whole)


def _counts_without_library(workers: int, whole: Counts | None) -> Counts:
    """Nothing folds and no wait is cured, so a pool has more than the share only where it may need two threads."""
    if whole:
        cpus, most = whole.cpus, whole.most
    elif share := recorded_share():
        cpus, most = share, number(os.environ.get(MOST)) or share
    else:
        # The launcher exports the budget when that is not simply the CPU count.
        cpus = most = number(variables.exported().get("OMP_NUM_THREADS")) or logical_cpus()
    if not whole and (parts := number(os.environ.get(WORKERS))):
        cpus = most = max(1, cpus // parts)
    cpus = max(1, cpus // max(1, workers))
    most = max(cpus, min(most, 2))
    return Counts((cpus, most, most, cpus, most, cpus))


def count(pool_name: str | None = None) -> int | None:
    """The threads that this pool should start with, or else one whose extra threads are costly."""
    own = counts()
    return None if own is None else own.of(pool_name) if pool_name else own.other


def startable_threads() -> int | None:
    """The most that limits on tasks leave a pool, where its count is ours to choose."""
    ask = count() and not (exact_count() or overrides_variables) and c_function("unspin_startable_threads")
    return (ask() or None) if ask else None


def is_fixed() -> bool:
    """Whether the user has said what each worker gets."""
    return any(number(os.environ.get(name)) for name in ("UNSPIN_THREADS", WORKERS, "UNSPIN_PIN"))


def exact_count() -> int | None:
    """The count of --threads, which holds on a machine of any size."""
    asked = number(os.environ.get("UNSPIN_THREADS"))
    return asked if asked and asked == count() else None


def within_performance_cores(threads: int) -> int:
    """Lowers a count that nobody asked for to a Mac's performance cores, which is where PyTorch stops."""
    if overrides_variables or exact_count() or not (read := c_function("sysctlbyname")):
        return threads
    from ctypes import byref, c_int32, c_size_t, sizeof

    cores = c_int32()
    read(b"hw.perflevel0.physicalcpu", byref(cores), byref(c_size_t(sizeof(cores))), None, c_size_t(0))
    return min(threads, cores.value) if cores.value > 1 else threads


def _is_saved(*names: str) -> bool:
    """Whether a config gave one of these. That beats the count of the process, but not a worker's share."""
    saved = variables.exported()
    saved.pop("OMP_NUM_THREADS", None)  # the budget, where no library of ours can give it
    return any(name in saved for name in names) and not (own_counts or recorded_share())


def is_chosen(*names: str) -> bool:
    """Whether one of these count variables stands in the way of our count."""
    if overrides_variables:
        return False
    return variables.is_set_by_user(*names) or _is_saved(*names) or (_follows_openmp(names) and _yields_openmp())


def _follows_openmp(names: tuple[str, ...]) -> bool:
    return "OMP_NUM_THREADS" in names and OPENMP_COUNTS.issuperset(names)


def _yields_openmp() -> bool:
    """Whether the user sized OpenMP by a setting that our count would beat, as in native/sizing/precedence.c."""
    native = c_function("unspin_yields_openmp")
    if native:
        return bool(native())
    if TYPE_CHECKING:
        from unspin.catalog.openmp import WEAK_OPENMP_COUNTS
    else:
        from .openmp import WEAK_OPENMP_COUNTS
    return not number(os.environ.get("UNSPIN_THREADS")) and any(map(os.environ.get, WEAK_OPENMP_COUNTS))
