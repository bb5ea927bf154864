"""The sampling loop, which a deadline or a signal ends between two samples."""

import contextlib
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Literal

from unspin.errors import UnspinError
from unspin.observe.tree import WatchedTree

_LONGEST_NAP = 0.025


def check_can_watch(duration: float | None) -> None:
    if sys.platform != "linux":
        raise UnspinError("watching a program needs Linux")
    if duration is not None and not 0 < duration < math.inf:
        raise UnspinError(f"the duration must be a positive number of seconds, not {duration:g}")


@contextlib.contextmanager
def noting_interruptions() -> Iterator[list[int]]:
    """Yields a list to which Ctrl-C, a kill or a closed terminal adds its signal."""
    received: list[int] = []
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # An ignored signal stays so, for us and for the command: nohup counts on that.
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                previous[number] = signal.signal(number, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def watch(
    tree: WatchedTree, duration: float | None, interruptions: list[int], has_ended: Callable[[], bool]
) -> Literal["ended", "timed out", "interrupted"]:
    """Samples until something ends the watch, and once more then."""
    deadline = math.inf if duration is None else duration
    due = tree.pause
    while True:
        # Short at first, so that a quick command is not kept waiting.
        time.sleep(max(0.0, min(tree.now() / 8 + 0.001, _LONGEST_NAP, deadline - tree.now())))
        is_over, is_late = has_ended(), tree.now() >= deadline
        is_interrupted = bool(interruptions)
        tree.endings.listen()
        if is_over or is_late or is_interrupted or tree.now() >= due or tree.is_running_out_of_slots():
            tree.sample()
            due = tree.now() + tree.pause
        if is_interrupted:
            return "interrupted"
        if is_over:
            return "ended"
        if is_late:
            return "timed out"
