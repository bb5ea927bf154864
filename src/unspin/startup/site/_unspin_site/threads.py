"""Sets up each new Python thread: OpenMP runtimes and numba keep their count per thread, and do not hand it on."""

from __future__ import annotations

import _thread
import sys

from . import guarded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Run in order, so that a later one wins.
_set_ups: dict[object, Callable[[], object]] = {}
_hooked = False


def is_alone() -> bool:
    return len(sys._current_frames()) == 1


def others_activity() -> dict[int, str] | None:
    """For each other Python thread, the kernel's counts of how it has run. None unless all are known to be asleep."""
    if is_alone():
        return {}
    others = sys._current_frames().keys() - {_thread.get_ident()}
    known = sys.modules["threading"].enumerate() if "threading" in sys.modules else ()
    tasks = [thread.native_id for thread in known if thread.ident in others]
    activity = {}
    try:
        for task in tasks:
            with open(f"/proc/self/task/{task}/status", errors="replace") as file:
                status = file.read()
            if "\nState:\tS" not in status:
                return None
            activity[task] = status[status.index("voluntary_ctxt_switches") :]
    except (OSError, ValueError):
        return None
    return activity if len(tasks) == len(others) else None


def others_at_rest() -> dict[int, str] | None:
    """Their activity, if they sleep on while the GIL is free, and so are neither working nor waiting to."""
    if is_alone():
        return {}
    if sys.platform != "linux":
        return None
    import ctypes

    for _ in range(5):
        before = others_activity()
        ctypes.CDLL(None).usleep(1000)  # under gevent, time.sleep would run the program's other greenlets
        if before is not None and others_activity() == before:
            return before
    return None


def add(key: object, set_up: Callable[[], object]) -> None:
    """Replaces any earlier set-up with this key."""
    global _hooked
    _set_ups[key] = set_up
    if _hooked:
        return
    _hooked = True
    guarded(_hook_new_threads)


def _hook_new_threads() -> None:
    import threading

    # Subclasses replace `run`, and debuggers own the trace and profile hooks.
    thread_class: Any = threading.Thread
    bootstrap = thread_class._bootstrap_inner

    def _bootstrap_inner(*arguments: Any, **options: Any) -> None:
        try:
            for each in list(_set_ups.values()):
                guarded(each, what="sizing a new thread")
        finally:
            bootstrap(*arguments, **options)  # `start` waits for this

    thread_class._bootstrap_inner = _bootstrap_inner


def remove(key: object) -> None:
    _set_ups.pop(key, None)
