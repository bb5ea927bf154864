"""The command line's own standard streams, which may be full or closed."""

import contextlib
import errno
import io
import os
import select
import sys
from collections.abc import Iterator
from typing import Any

from unspin.errors import UnspinError


@contextlib.contextmanager
def guarded_streams() -> Iterator[None]:
    """Output that cannot be written is an UnspinError. A message that cannot is dropped, and changes no status."""
    _fill_closed_descriptors()
    sys.stdout = _guarded(sys.stdout, 1, is_essential=True)
    sys.stderr = _guarded(sys.stderr, 2, is_essential=False)
    try:
        yield
    finally:
        sys.stdout.flush()


def _fill_closed_descriptors() -> None:
    """Otherwise the next file to be opened would get what we print. They close at exec, so a program sees no change."""
    for descriptor, access in enumerate((os.O_RDONLY, os.O_RDONLY, os.O_WRONLY)):
        try:
            os.fstat(descriptor)
        except OSError:
            os.open(os.devnull, access)  # takes the lowest free number; writes to standard output go on failing


def _guarded(stream: Any, descriptor: int, is_essential: bool) -> Any:
    if stream is not None and not hasattr(stream, "buffer"):
        return stream  # a caller of main() collects it in memory
    # Below Python's buffer, since without one (PYTHONUNBUFFERED) a write that is cut short passes for a whole one.
    raw = getattr(stream.buffer, "raw", stream.buffer) if stream else io.FileIO(descriptor, "w", closefd=False)
    buffer = io.BufferedWriter(_Sink(raw, is_essential))
    return io.TextIOWrapper(buffer, stream.encoding if stream else "utf-8", "backslashreplace", line_buffering=True)


class _Sink(io.RawIOBase):
    """Raises no OSError, which Click and Rich would turn into status 1."""

    def __init__(self, raw: Any, is_essential: bool) -> None:
        self._raw, self._is_essential = raw, is_essential

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return int(self._raw.fileno())

    def isatty(self) -> bool:
        return bool(self._raw.isatty())

    def write(self, data: Any) -> int:
        try:
            while (written := self._raw.write(data)) is None:  # a program that shares it made it non-blocking
                select.select([], [self._raw], [])
        except OSError as error:
            if not self._is_essential:
                return len(data)
            self._is_essential = False  # said once: Python flushes again as it exits
            cause = "it is closed" if error.errno == errno.EBADF else error.strerror
            raise UnspinError(f"cannot write to standard output: {cause}") from None
        return int(written)
