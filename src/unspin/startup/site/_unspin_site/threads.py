"""Sets up each new Python thread: OpenMP runtimes and numba keep their count per thread, and do not hand it on."""

from __future__ import annotations

import sys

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
    import threading

    # Subclasses replace `run`, and debuggers own the trace and profile hooks.
    thread_class: Any = threading.Thread
    bootstrap = thread_class._bootstrap_inner

    def _bootstrap_inner(thread: threading.Thread) -> None:
        try:
            for each in list(_set_ups.values()):
                each()
        finally:
            bootstrap(thread)  # `start` waits for this

    thread_class._bootstrap_inner = _bootstrap_inner


def remove(key: object) -> None:
    del _set_ups[key]
