"""This process's thread count, and the variables through which it becomes a default."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SHARE = "UNSPIN_SHARE"  # described in native/sizing/share.h
WORKERS = "UNSPIN_WORKERS"
DEFAULTED = "UNSPIN_DEFAULTED"
EXPORTED = "UNSPIN_EXPORTED"
_WEAK_OPENMP_COUNTS = ("OMP_NUM_THREADS_ALL", "KMP_HW_SUBSET", "KMP_PLACE_THREADS")

# Replaces the budget in this process alone: set by enable(), and in a gunicorn master.
own_count: int | None = None
# The program asked enable() for a count, which so beats the variables that its launcher set.
overrides_variables = False
keeps_counts = False
_marks: dict[str, str] = {}
_process: Any = None


def c_function(name: str) -> Any:
    """A function of the C library or of libunspin.so, or None where it or ctypes is missing."""
    global _process
    try:
        import ctypes

        _process = _process or ctypes.PyDLL(None)
        return getattr(_process, name)
    except (ImportError, OSError, TypeError, AttributeError):
        return None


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
    exported = number(parse_marks(os.environ.get(EXPORTED)).get("OMP_NUM_THREADS"))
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


def parse_marks(text: str | None) -> dict[str, str]:
    return dict(choice.partition("=")[::2] for choice in (text or "").replace("+", ";").split(";") if choice)


def format_marks(marks: dict[str, str]) -> str:
    return ";".join(f"{name}={value}" for name, value in marks.items())


def is_exported(name: str) -> bool:
    """Whether this variable has the value that unspin gave it when it started the process."""
    return name in os.environ and parse_marks(os.environ.get(EXPORTED)).get(name) == os.environ[name]


def is_set_by_user(*names: str) -> bool:
    """Whether the user or the program set one of these. Our own defaults never enter os.environ unmarked."""
    ours = {**parse_marks(os.environ.get(EXPORTED)), **parse_marks(os.environ.get(DEFAULTED))}
    return any(os.environ.get(name) and os.environ[name] != ours.get(name) for name in names)


def _is_saved(*names: str) -> bool:
    """Whether a config gave one of these. That beats the count of the process, but not a worker's share."""
    saved = parse_marks(os.environ.get(EXPORTED))
    saved.pop("OMP_NUM_THREADS", None)  # the budget, where no library of ours can give it
    is_set = any(name in saved and os.environ.get(name) == saved[name] for name in names)
    return is_set and not (own_count or recorded_share())


def is_chosen(*names: str) -> bool:
    """Whether one of these count variables stands in the way of our count."""
    if overrides_variables:
        return False
    return is_set_by_user(*names) or _is_saved(*names) or (_follows_openmp(names) and _yields_openmp())


def _follows_openmp(names: tuple[str, ...]) -> bool:
    return "OMP_NUM_THREADS" in names and {"OMP_NUM_THREADS", "MKL_NUM_THREADS"}.issuperset(names)


def _yields_openmp() -> bool:
    """Whether the user sized OpenMP by a setting that our count would beat, as in native/sizing/precedence.c."""
    native = c_function("unspin_yields_openmp")
    if native:
        return bool(native())
    return not number(os.environ.get("UNSPIN_THREADS")) and any(map(os.environ.get, _WEAK_OPENMP_COUNTS))


def defaults() -> dict[str, str]:
    """What we, or the native library, have put into the C environment."""
    getenv = c_function("getenv")
    if not getenv:
        return dict(_marks)
    import ctypes

    getenv.restype = ctypes.c_char_p
    return parse_marks(os.fsdecode(getenv(DEFAULTED.encode()) or b""))


def _mark(marks: dict[str, str]) -> None:
    _marks.clear()
    _marks.update(marks)
    os.putenv(DEFAULTED, format_marks(marks))


def put_default(name: str, value: object, for_python: bool = False) -> None:
    """Sets a variable for this process's C libraries, or for Python's too, marked so that children drop it."""
    _mark({**defaults(), name: str(value)})
    os.putenv(name, str(value))
    if (for_python or name in os.environ) and not is_set_by_user(name):
        # The launcher's export is visible to Python's libraries too, which must not go on reading the old value.
        os.environ[name] = str(value)
        os.environ[DEFAULTED] = format_marks(dict(_marks))


def unmark_choices() -> None:
    """Keeps children from dropping a variable that the program has since set to the very value that we gave it."""
    marks = defaults()
    ours = {name: value for name, value in marks.items() if not is_chosen(name)}
    if ours != marks:
        _mark(ours)
