"""This process's thread count, and the settings that stand in its way."""

from __future__ import annotations

import os

from . import variables
from .foreign import c_function as c_function

SHARE = "UNSPIN_SHARE"  # described in native/sizing/share.h
WORKERS = "UNSPIN_WORKERS"
_WEAK_OPENMP_COUNTS = ("OMP_NUM_THREADS_ALL", "KMP_HW_SUBSET", "KMP_PLACE_THREADS")

# Replaces the budget in this process alone: set by enable(), and in a gunicorn master.
own_count: int | None = None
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


def share_entry(threads: int) -> dict[str, str]:
    return {SHARE: f"{threads}@{_host()}"}


def recorded_share() -> int | None:
    threads, _, host = os.environ.get(SHARE, "").partition("@")
    return number(threads) if host == _host() else None


def count() -> int | None:
    """The threads that each pool should start with, or None where no count may change."""
    asked = os.environ.get("UNSPIN_THREADS")
    if keeps_counts or (asked == "keep" and not overrides_variables):
        return None
    chosen = own_count or number(asked)
    if chosen:
        return chosen
    native = c_function("unspin_budget")
    if native:
        return int(native())
    # Without its library, the launcher exports the budget when that is not simply the CPU count.
    exported = number(variables.exported().get("OMP_NUM_THREADS"))
    whole = recorded_share() or exported or logical_cpus()
    return max(1, whole // (number(os.environ.get(WORKERS)) or 1))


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


def share_among(workers: int) -> int | None:
    threads = count()
    # --threads is the count of every process, and --workers has divided already.
    if threads is None or number(os.environ.get("UNSPIN_THREADS")) or number(os.environ.get(WORKERS)):
        return threads
    # Each worker has an address space of its own, so a count that was lowered to fit one is not what they divide.
    cpu_share = not own_count and c_function("unspin_share")
    return min(threads, max(1, (cpu_share() if cpu_share else threads) // max(1, workers)))


def _is_saved(*names: str) -> bool:
    """Whether a config gave one of these. That beats the count of the process, but not a worker's share."""
    saved = variables.exported()
    saved.pop("OMP_NUM_THREADS", None)  # the budget, where no library of ours can give it
    return any(name in saved for name in names) and not (own_count or recorded_share())


def is_chosen(*names: str) -> bool:
    """Whether one of these count variables stands in the way of our count."""
    if overrides_variables:
        return False
    return variables.is_set_by_user(*names) or _is_saved(*names) or (_follows_openmp(names) and _yields_openmp())


def _follows_openmp(names: tuple[str, ...]) -> bool:
    return "OMP_NUM_THREADS" in names and {"OMP_NUM_THREADS", "MKL_NUM_THREADS"}.issuperset(names)


def _yields_openmp() -> bool:
    """Whether the user sized OpenMP by a setting that our count would beat, as in native/sizing/precedence.c."""
    native = c_function("unspin_yields_openmp")
    if native:
        return bool(native())
    return not number(os.environ.get("UNSPIN_THREADS")) and any(map(os.environ.get, _WEAK_OPENMP_COUNTS))
