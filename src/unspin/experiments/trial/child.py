"""One started program, with its keeper and the streams that it writes."""

import marshal
import os
import selectors
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from unspin import native
from unspin.errors import UnspinError
from unspin.experiments.trial import tree

_READ_BYTES = 1 << 20
_KEEPER = "import sys; sys.path += sys.argv[3:]; from unspin.experiments.trial.keeper import main; main()"

# Takes the next bytes of a stream.
Sink = Callable[[bytes], None]


class Invocation(NamedTuple):
    program: str
    command: Sequence[str]
    environ: Mapping[str, str]
    cpus: Sequence[int] | None = None
    stdin: str = os.devnull

    @classmethod
    def of_shell(cls, line: str, environ: Mapping[str, str]) -> "Invocation":
        return cls("/bin/sh", ["sh", "-c", line], environ)


class Child:
    """`line_by_line` makes standard output a terminal, since programs hold back what they write to a pipe."""

    def __init__(
        self, invocation: Invocation, selector: selectors.BaseSelector, stdout: Sink, stderr: Sink, line_by_line: bool
    ) -> None:
        self._selector = selector
        self._report = b""
        self._has_started = False
        self.started = time.monotonic()
        self.ended: float | None = None
        self.exit_code: int | None = None  # negative for a signal
        self.cpu_seconds = 0.0
        try:
            self._start(invocation, stdout, stderr, line_by_line)
        except OSError as error:
            raise UnspinError(f"cannot start {invocation.command[0]}: {error.strerror}") from None

    def _start(self, invocation: Invocation, stdout: Sink, stderr: Sink, line_by_line: bool) -> None:
        out, err, reports, requests = _terminal() if line_by_line else os.pipe(), os.pipe(), os.pipe(), os.pipe()
        package_folders = [os.path.dirname(folder) for folder in native.package_folders()]
        with open(invocation.stdin, "rb") as stdin:
            self._keeper = subprocess.Popen(
                [
                    sys.executable,
                    "-I",
                    "-S",
                    "-c",
                    _KEEPER,
                    str(requests[0]),
                    str(reports[1]),
                    *package_folders,
                    *sys.path,
                ],
                stdin=stdin,
                stdout=out[1],
                stderr=err[1],
                pass_fds=(requests[0], reports[1]),
                start_new_session=True,
            )
        for descriptor in (out[1], err[1], reports[1], requests[0]):
            os.close(descriptor)
        with open(requests[1], "wb") as file:
            cpus = list(invocation.cpus or ())
            marshal.dump((invocation.program, list(invocation.command), dict(invocation.environ), cpus), file)
        self._sinks = {out[0]: stdout, err[0]: stderr, reports[0]: self._take_report}
        self._reports = reports[0]
        for descriptor in self._sinks:
            os.set_blocking(descriptor, False)
            self._selector.register(descriptor, selectors.EVENT_READ, self)

    @property
    def keeper_pid(self) -> int:
        return self._keeper.pid

    @property
    def is_gone(self) -> bool:
        """Whether its whole tree has ended."""
        return self._reports not in self._sinks

    def read(self, descriptor: int) -> bool:
        """Passes on what is waiting, and says whether there was anything."""
        if descriptor not in self._sinks:
            return False
        try:
            data = os.read(descriptor, _READ_BYTES)
        except BlockingIOError:
            return False
        except OSError:  # how a terminal reports its end
            data = b""
        if data:
            self._sinks[descriptor](data)
        else:
            self._close(descriptor)
            if self.is_gone and self.ended is None:  # the keeper itself was killed
                self.ended, self.exit_code = time.monotonic(), self._keeper.wait() or 1
        return bool(data)

    def _take_report(self, data: bytes) -> None:
        *lines, self._report = (self._report + data).split(b"\n")
        for event, *figures in map(bytes.split, lines):
            if event == b"started":
                self.started, self._has_started = float(figures[0]), True
            else:
                self.ended, self.exit_code, self.cpu_seconds = float(figures[0]), int(figures[1]), float(figures[2])

    def _close(self, descriptor: int) -> None:
        del self._sinks[descriptor]
        self._selector.unregister(descriptor)
        os.close(descriptor)

    def _await_start(self) -> None:
        """A keeper that is killed just as it forks would leave the program running."""
        os.set_blocking(self._reports, True)
        while not self._has_started and not self.is_gone:
            self.read(self._reports)

    def finish(self, leave_running: bool = False) -> None:
        """Ends what is left of the tree, and reads the last of its output."""
        if not self.is_gone and not leave_running:
            self._await_start()
            tree.kill_below(self.keeper_pid)
        self._keeper.kill()
        self._keeper.wait()
        # Bounded, since something outside the tree may have been handed the stream.
        deadline = time.monotonic() + 1
        for descriptor in list(self._sinks):
            while descriptor != self._reports and self.read(descriptor) and time.monotonic() < deadline:
                pass
            if descriptor in self._sinks:
                self._close(descriptor)


def _terminal() -> tuple[int, int]:
    import termios
    import tty

    ours, theirs = os.openpty()
    tty.setraw(theirs)
    termios.tcsetwinsize(theirs, (50, 200))
    return ours, theirs
