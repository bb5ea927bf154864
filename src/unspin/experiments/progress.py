"""Shows on standard error how an experiment is going. It starts no thread, which could disturb the timings."""

import os
import shutil
import sys
import time

from unspin.experiments.trial.runner import Progress
from unspin.words import printable, rough_duration

_REDRAW_SECONDS = 0.5
# In a log, a line for every short run would bury the report.
_LOG_SECONDS = 5.0


class TerminalProgress(Progress):
    """`is_private` leaves out the settings, which can hold the user's parameters."""

    def __init__(self, is_private: bool = False) -> None:
        self._is_private = is_private
        self._is_terminal = sys.stderr.isatty()
        self._run = 0
        self._activity = ""
        self._began = self._shown_at = -_LOG_SECONDS
        self._seconds_left: float | None = None
        self._width = 0

    def announce(self, message: str) -> None:
        self.clear()
        print(f"unspin: {printable(message)}", file=sys.stderr, flush=True)

    def begin(self, activity: str, seconds_left: float | None) -> None:
        self._run += 1
        self._activity, self._seconds_left, self._began = activity, seconds_left, time.monotonic()
        if self._is_terminal:
            self._draw()
        elif self._run <= 2 or self._began - self._shown_at >= _LOG_SECONDS:
            self._shown_at = self._began
            self.announce(self._status())

    def tick(self) -> None:
        if self._is_terminal and time.monotonic() - self._shown_at >= _REDRAW_SECONDS:
            self._draw()

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
            self._width = 0

    def _status(self) -> str:
        elapsed = time.monotonic() - self._began
        if self._seconds_left is None:
            timing = f", {rough_duration(elapsed)} so far" if self._is_terminal else ""
        else:
            timing = f", about {rough_duration(max(self._seconds_left - elapsed, 1))} left"
        return f"run {self._run}{timing}" + ("" if self._is_private else f": {self._activity}")

    def _draw(self) -> None:
        self._shown_at = time.monotonic()
        if _is_in_background():  # the program may be asking for a password
            return
        line = printable(self._status())[: shutil.get_terminal_size().columns - 1]
        print(f"\r{line:{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = len(line)


def _is_in_background() -> bool:
    try:
        return os.tcgetpgrp(sys.stderr.fileno()) != os.getpgrp()
    except OSError:
        return False
