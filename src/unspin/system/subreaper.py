"""Runs a program under a supervisor in a process of its own, and captures its streams.

That process is a subreaper: it adopts every orphan. So the program's tree is exact (all that lies below the subreaper,
and nothing else), its CPU time is complete, and it ends even when we are killed. `Child` is our side, `main` the other.

The program stays in our session, since Linux schedules each session as a group and it has to meet the neighbours that
the user's own command would. It has a process group of its own, so that its `kill 0` does not reach us.
"""

import contextlib
import ctypes
import marshal
import os
import select
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from unspin import native
from unspin.errors import UnspinError
from unspin.system.supervisor import Supervisor

if TYPE_CHECKING:
    from unspin.system.process_tree import ProcessTree

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_KILL_SECONDS = 5.0
_REPORT_MILLISECONDS = 500
_READ_BYTES = 1 << 20
_MAIN = "import sys; sys.path += sys.argv[3:]; from unspin.system.subreaper import main; main()"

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
        out, err, reports, requests = open_terminal() if line_by_line else os.pipe(), os.pipe(), os.pipe(), os.pipe()
        package_folders = [os.path.dirname(folder) for folder in native.package_folders()]
        arguments = [str(requests[0]), str(reports[1]), *package_folders, *sys.path]
        with open(invocation.stdin, "rb") as stdin:
            self._subreaper = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _MAIN, *arguments],
                stdin=stdin,
                stdout=out[1],
                stderr=err[1],
                pass_fds=(requests[0], reports[1]),
                process_group=0,  # so that it outlives a signal to our whole group
            )
        for descriptor in (out[1], err[1], reports[1], requests[0]):
            os.close(descriptor)
        self.subreaper_pid = self._subreaper.pid
        self.tree = _tree_below(self.subreaper_pid)
        with open(requests[1], "wb") as file:
            cpus = list(invocation.cpus or ())
            request = invocation.program, list(invocation.command), dict(invocation.environ), cpus, os.getpid()
            marshal.dump(request, file)
        self._sinks = {out[0]: stdout, err[0]: stderr, reports[0]: self._take_report}
        self._reports = reports[0]
        for descriptor in self._sinks:
            os.set_blocking(descriptor, False)
            self._selector.register(descriptor, selectors.EVENT_READ, self)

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
            if self.is_gone and self.ended is None:  # the subreaper was killed, or could not start the program
                self.ended, self.exit_code = time.monotonic(), self._subreaper.wait() or 1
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
        """A subreaper that is killed just as it forks would leave the program running."""
        reports = select.poll()
        reports.register(self._reports, select.POLLIN)
        while not self._has_started and not self.is_gone:
            if reports.poll(_REPORT_MILLISECONDS):
                self.read(self._reports)
            elif self.tree.members():  # Ctrl-C came between reading the report and taking it
                return

    def finish(self, leave_running: bool = False) -> None:
        """Ends what is left of the tree, and reads the last of its output."""
        if not self.is_gone and not leave_running:
            self._await_start()
            self.tree.end([signal.SIGKILL], _KILL_SECONDS)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._subreaper.wait(_KILL_SECONDS)  # it may have the terminal to give back
        self._subreaper.kill()
        self._subreaper.wait()
        # Bounded, since something outside the tree may have been handed the stream.
        deadline = time.monotonic() + 1
        for descriptor in list(self._sinks):
            while descriptor != self._reports and self.read(descriptor) and time.monotonic() < deadline:
                pass
            if descriptor in self._sinks:
                self._close(descriptor)


def open_terminal() -> tuple[int, int]:
    import termios
    import tty

    try:
        ours, theirs = os.openpty()
    except OSError:  # a sandbox may have no terminals
        return os.pipe()
    with contextlib.suppress(termios.error):
        tty.setraw(theirs)
        termios.tcsetwinsize(theirs, (50, 200))
    return ours, theirs


def _tree_below(pid: int) -> "ProcessTree":
    from unspin.system.process_tree import ProcessTree  # psutil would slow the start of every subreaper

    return ProcessTree(pid, spares_root=True)


def main() -> NoReturn:
    """Reports when the program starts and ends, and stays until the last of its tree has gone."""
    from unspin.system.terminal import TerminalLoan  # Windows has no termios

    with open(int(sys.argv[1]), "rb") as requests:
        program, command, environ, cpus, owner = marshal.load(requests)
    reports = int(sys.argv[2])
    os.set_inheritable(reports, False)
    loan: TerminalLoan | None = None

    def end_if_abandoned(*_: object) -> None:
        if os.getppid() != owner:  # unspin itself was killed, and nobody else will end the program
            if loan:
                loan.give_back()
            _tree_below(os.getpid()).end([signal.SIGKILL], _KILL_SECONDS)
            os._exit(1)

    signal.signal(signal.SIGTERM, end_if_abandoned)
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM), 0, 0, 0)
    end_if_abandoned()
    started, cpu_seconds = time.monotonic(), 0.0
    try:
        _place_on(cpus)
        child = Supervisor(program, command, environ, own_group=True)
    except UnspinError as error:
        os.write(2, os.fsencode(f"{error}\n"))
        os._exit(error.exit_code)
    loan = TerminalLoan(child.pid, owner)
    signals = _pipe_of_signals()
    _report(reports, f"started {started}")
    while True:
        try:
            pid, status, usage = os.wait3(os.WNOHANG)
        except ChildProcessError:
            os._exit(0)
        if not pid:
            os.read(signals, 512)
            continue
        cpu_seconds += usage.ru_utime + usage.ru_stime
        if pid == child.pid:
            loan.give_back()
            _report(reports, f"ended {time.monotonic()} {os.waitstatus_to_exitcode(status)} {cpu_seconds}")


def _pipe_of_signals() -> int:
    """Readable once a child has ended or another signal has come.

    Python would leave a signal that comes just before a blocking wait unhandled until that wait ends.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGCHLD})
    return reader


def _report(descriptor: int, line: str) -> None:
    with contextlib.suppress(BrokenPipeError):  # unspin was killed, and the signal that says so is on its way
        os.write(descriptor, f"{line}\n".encode())


def _place_on(cpus: Sequence[int]) -> None:
    try:
        if cpus and sys.platform == "linux":
            os.sched_setaffinity(0, cpus)
    except OSError as error:  # running elsewhere would be measured as this placement
        raise UnspinError(f"the system refuses this placement: {error.strerror}") from None
