"""Starts a program as our child, waits for it, and ends its tree: for `run --stats`, `doctor`, `verify` and `tune`."""

import functools
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from unspin.system.program import start_like_a_shell
from unspin.system.spawning import without_posix_spawn

if TYPE_CHECKING:
    from unspin.system.process_tree import ProcessTree

# How long a program gets to end by itself after each request, before a stronger one.
GRACE_SECONDS = 2.0
_SI_KERNEL = 0x80


class Supervisor:
    """The program shares our streams, and any other descriptor that we inherited, such as make's job server.

    With `relays_signals`, those sent to us go to the program instead. That needs Linux, and a process of one thread.
    `streams` replace its standard output and error.
    """

    def __init__(
        self,
        program: str,
        command: Sequence[str],
        environ: Mapping[str, str],
        *,
        own_group: bool = False,
        relays_signals: bool = False,
        streams: tuple[int, int] | None = None,
    ) -> None:
        self._relays_signals = relays_signals
        restore_signals = _hold_signals() if relays_signals else None

        def start(path: str, words: list[str]) -> subprocess.Popen[bytes]:
            return subprocess.Popen(
                words,
                executable=path,
                env=environ,
                stdout=streams and streams[0],
                stderr=streams and streams[1],
                close_fds=False,
                process_group=0 if own_group else None,
                preexec_fn=restore_signals,
            )

        with without_posix_spawn():
            self._child = start_like_a_shell(start, program, command)
        self.pid = self._child.pid

    @functools.cached_property
    def tree(self) -> "ProcessTree":
        from unspin.system.process_tree import ProcessTree  # psutil is slow to import, and needs /proc

        return ProcessTree(self.pid)

    def has_ended(self) -> bool:
        """Leaves the process unreaped, so that its last times can still be read."""
        try:
            return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        except ChildProcessError:
            return True  # SIGCHLD is ignored here, so the kernel has reaped it

    def wait(self) -> int:
        """The exit status, which is negative for a signal."""
        while self._relays_signals and self._child.poll() is None:
            received = signal.sigwaitinfo(_held_signals())
            # What the terminal sends has reached the whole group already.
            if received.si_signo != signal.SIGCHLD and received.si_code != _SI_KERNEL and received.si_pid != self.pid:
                os.kill(self.pid, received.si_signo)
        return self._child.wait()

    def end(self, wait_first: bool = False) -> None:
        """Asks the whole tree to end, and then kills what is left."""
        self.tree.end([*([0] if wait_first else []), signal.SIGTERM, signal.SIGKILL], GRACE_SECONDS)


def _held_signals() -> set[signal.Signals]:
    return {signal.Signals[f"SIG{name}"] for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "CHLD")}


def _hold_signals() -> Callable[[], None]:
    """Returns what gives the child the mask and the disposition that we were started with."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _held_signals())
    handler = signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def restore() -> None:
        signal.signal(signal.SIGCHLD, handler)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    return restore


def signal_name(number: int) -> str:
    return next((known.name for known in signal.Signals if known == number), f"signal {number}")
