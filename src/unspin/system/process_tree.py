"""Looks at and ends the processes that descend from one process."""

import contextlib
import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterable

import psutil

from unspin.system import procfs

_OUTSIDE_WAITS = (b"nanosleep", b"wait_woken", b"tty", b"sk_wait", b"signal_stop")


class ProcessTree:
    """A member that was seen once stays one when its parent ends, and a reused PID is never taken for it.

    With `spares_root`, the root only holds the tree and is no member itself.
    """

    def __init__(self, root: int, spares_root: bool = False) -> None:
        self._root = _processes([root])  # empty if it has gone
        self._known = set(self._root)
        self._spared = root if spares_root else None

    def adopt(self, pids: Iterable[int]) -> None:
        """Adds processes that are known to have come from the root, even if their parents have ended."""
        self._known.update(_processes(pids))

    def members(self) -> list[psutil.Process]:
        """Zombies count."""
        found: list[psutil.Process] = []
        children: dict[int, list[psutil.Process]] = defaultdict(list)
        for process in _processes(psutil.pids()):
            with contextlib.suppress(psutil.Error):
                (found if process in self._known else children[process.ppid()]).append(process)
        for process in found:
            found += children.pop(process.pid, [])
        self._known = set(found)
        return [process for process in found if process.pid != self._spared]

    def _below_root(self) -> list[psutil.Process]:
        """Several times quicker than `members`, for use during a run, and the same where the root is a subreaper."""
        try:
            return [process for root in self._root for process in root.children(recursive=True)]
        except psutil.Error:
            return []

    def cpu_seconds(self) -> float:
        """Of the processes below the root, with those that have ended and were waited for."""
        total = 0.0
        for process in (*self._root, *self._below_root()):
            with contextlib.suppress(psutil.Error):
                times = process.cpu_times()
                total += times.children_user + times.children_system
                total += 0 if process in self._root else times.user + times.system
        return total

    def signs_of_life(self) -> list[tuple[object, ...]]:
        """Changes whenever a process below the root starts, ends, reads, writes or touches new memory."""
        signs: list[tuple[object, ...]] = []
        for process in self._below_root():
            with contextlib.suppress(psutil.Error):
                signs.append((process.pid, process.memory_info().rss))
            with contextlib.suppress(OSError), open(f"/proc/{process.pid}/stat", "rb") as file:
                signs.append(tuple(file.read().rpartition(b") ")[2].split()[7:11]))  # page faults
            with contextlib.suppress(OSError), open(f"/proc/{process.pid}/io", "rb") as file:
                signs.append((file.read(),))
        return signs

    def awaits_the_outside(self) -> bool:
        """Whether a process below the root waits for a timer, a terminal, a socket or a signal to continue."""
        channels = (procfs.wait_channel(process.pid) for process in self._below_root())
        return any(word in channel for channel in channels for word in _OUTSIDE_WAITS)

    def libraries(self) -> list[set[str]]:
        """For each process below the root, the paths of those that it has loaded."""
        return [
            {mapping.path for mapping in procfs.mapped_files(process.pid) or () if ".so" in mapping.path}
            for process in self._below_root()
        ]

    def terminate(self) -> None:
        """Asks every member to end, and does not wait."""
        for process in self.members():
            _send(process, signal.SIGTERM)

    def end(self, signals: Iterable[int], grace_seconds: float) -> None:
        """Sends each signal in turn until no member is left, to those that are forked meanwhile too. 0 only waits."""
        for number in signals:
            deadline, asked = time.monotonic() + grace_seconds, set[psutil.Process]()
            while left := list(filter(_is_alive, self.members())):
                for process in left:
                    if number and process not in asked:
                        _send(process, number)
                asked.update(left)
                if time.monotonic() > deadline:
                    break
                time.sleep(0.01)


def _processes(pids: Iterable[int]) -> list[psutil.Process]:
    found = []
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            found.append(psutil.Process(pid))
    return found


def _is_alive(process: psutil.Process) -> bool:
    try:
        # A main thread that returned before the others shows as a zombie too.
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except psutil.Error:
        return False


def _send(process: psutil.Process, number: int) -> None:
    with contextlib.suppress(psutil.Error):
        process.send_signal(number)
    # LLVM's and Intel's OpenMP runtimes remove this file only on a normal exit.
    with contextlib.suppress(OSError):
        os.remove(f"/dev/shm/__KMP_REGISTERED_LIB_{process.pid}_{os.getuid()}")
