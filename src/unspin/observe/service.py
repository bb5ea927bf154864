"""Passes a command's output on while it looks for the line that says that the command is ready."""

import contextlib
import os
import re
import select
import threading
import time

from unspin.errors import UnspinError
from unspin.system.subreaper import open_terminal

_LONGEST_LINE = 1 << 16
_NAP_SECONDS = 0.05
_LAST_WORDS_SECONDS = 1.0
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


def ready_pattern(ready: str | None, load: str | None) -> re.Pattern[str] | None:
    if ready is None:
        if load is not None:
            raise UnspinError("--load needs --ready REGEX, the line that the server prints once it accepts requests")
        return None
    try:
        pattern = re.compile(ready)
    except (re.error, OverflowError) as error:
        raise UnspinError(f"--ready {ready!r} is not a valid regular expression: {error}") from None
    if pattern.search(""):
        raise UnspinError(f"--ready {ready!r} matches even an empty line")
    return pattern


class Announcement:
    """`streams` are for the command. The first is a terminal, since programs hold back what they write to a pipe."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        self.has_come = False
        self._pattern = pattern
        out, err = open_terminal(), os.pipe()
        self.streams = (out[1], err[1])
        self._targets = {out[0]: 1, err[0]: 2}
        self._unfinished = dict.fromkeys(self._targets, b"")
        self._deadline: float | None = None
        # Between two samples a busy server could fill the terminal, and would then wait for us.
        self._thread = threading.Thread(target=self._relay, daemon=True)
        try:
            self._thread.start()
        except RuntimeError as error:
            raise UnspinError(f"--ready needs a thread to read the command's output: {error}") from None

    def close(self) -> None:
        """After the last of what has been written."""
        self._deadline = time.monotonic() + _LAST_WORDS_SECONDS
        self._thread.join(2 * _LAST_WORDS_SECONDS)
        if not self._thread.is_alive():
            for descriptor in (*self._targets, *self.streams):
                os.close(descriptor)

    def _relay(self) -> None:
        while self._deadline is None or time.monotonic() < self._deadline:
            is_last = self._deadline is not None
            waiting = select.select(list(self._targets), [], [], _NAP_SECONDS)[0]
            if is_last and not waiting:
                return
            for source in waiting:
                self._pass_on(source, os.read(source, _LONGEST_LINE))

    def _pass_on(self, source: int, data: bytes) -> None:
        if not self.has_come:
            lines = re.split(rb"[\r\n]", self._unfinished[source] + data)
            self._unfinished[source] = lines[-1][-_LONGEST_LINE:]
            texts = (_ESCAPES.sub("", line.decode(errors="replace")) for line in lines)
            self.has_come = any(map(self._pattern.search, texts))
        with contextlib.suppress(OSError):  # our own stream is closed, which must not stop the command
            while data:
                data = data[os.write(self._targets[source], data) :]
