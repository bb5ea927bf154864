"""Sets up each new Python thread: OpenMP runtimes and numba keep their count per thread, and do not hand it on."""

from __future__ import annotations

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
