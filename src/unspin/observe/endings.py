"""Learns how processes ended: from the parents that waited for them, and from the kernel."""

import os
import struct
import weakref
from collections import Counter

from unspin.observe.shared import SharedMemory
from unspin.record.model import Ending, Process
from unspin.system import procfs
from unspin.system.optional_calls import process_descriptor
from unspin.system.supervisor import signal_name
from unspin.words import as_text

MAX_KEPT_ENDINGS = 256
# A script's probes fail by the thousand, and must not crowd out one crash.
_MOST_ALIKE = 64
_MAX_DESCRIPTORS = 200
# From Linux 6.15, a descriptor of a process keeps its status after its parent has collected that.
_PIDFD_GET_INFO = 0xC040FF0B
_PIDFD_INFO_EXIT = 8
_PIDFD_INFO = struct.Struct("Q52xi")


class Endings:
    def __init__(self, memory: SharedMemory | None, origin_ns: int) -> None:
        self.lost = 0
        self._memory, self._origin_ns = memory, origin_ns
        self._heard = 0
        self._found: dict[int, Ending] = {}
        self._alike: Counter[tuple[str, int]] = Counter()
        self._descriptors: dict[int, int] = {}
        self._close_all = weakref.finalize(self, _close_all, self._descriptors)

    def follow(self, pid: int) -> None:
        is_wanted = pid not in self._descriptors and len(self._descriptors) < _MAX_DESCRIPTORS
        if is_wanted and (descriptor := process_descriptor(pid)) is not None:
            self._descriptors[pid] = descriptor

    def note_end_of(self, process: Process) -> int | None:
        """The status of a process that has gone, as wait gives it, where that can still be learned."""
        status = procfs.status_of_zombie(process.pid)
        if (descriptor := self._descriptors.pop(process.pid, None)) is not None:
            kept = _status_kept_by(descriptor)
            status = status if kept is None else kept
            os.close(descriptor)
        if status and process.pid not in self._found:
            ending = Ending(pid=process.pid, parent=process.parent, name=process.name, time=process.ended)
            ending.forked = process.forked
            self._add(ending, status)
        return status

    def listen(self) -> None:
        """Takes what parents have heard since the last call."""
        if not self._memory or (count := self._memory.header().ending_count) == self._heard:
            return
        entries = self._memory.endings(after=self._heard)
        newest = max((entry.number for entry in entries), default=self._heard)
        self.lost += max(0, min(newest, count) - self._heard - len(entries))
        self._heard = newest
        for entry in entries:
            life, status = entry.life, entry.status & 0xFFFF
            if life.pid not in self._found:
                ending = Ending(pid=life.pid & 0x7FFFFFFF, parent=life.parent & 0x7FFFFFFF, name=as_text(life.name))
                ending.time, ending.forked = max(0.0, (life.time_ns - self._origin_ns) / 1e9), bool(life.forked)
                self._add(ending, status)

    def _add(self, ending: Ending, status: int) -> None:
        ending.exit_code, ending.signal = decode_status(status)
        self._alike[ending.name, status] += 1
        if self._alike[ending.name, status] <= _MOST_ALIKE:
            self._found[ending.pid] = ending

    def close(self, root: int, listed: set[int]) -> list[Ending]:
        """Those of the root's descendants. Past the bound, signals and the `listed` processes come first."""
        self.listen()
        self._close_all()
        found = [ending for ending in self._found.values() if ending.pid != root]
        found.sort(key=lambda ending: (ending.signal in (None, "SIGPIPE", "SIGTERM"), ending.pid not in listed))
        return sorted(found[:MAX_KEPT_ENDINGS], key=lambda ending: ending.time)


def _close_all(descriptors: dict[int, int]) -> None:
    while descriptors:
        os.close(descriptors.popitem()[1])


def decode_status(status: int) -> tuple[int | None, str | None]:
    """The exit code, or the signal."""
    return (None, signal_name(os.WTERMSIG(status))) if os.WIFSIGNALED(status) else (os.WEXITSTATUS(status), None)


def _status_kept_by(descriptor: int) -> int | None:
    import fcntl  # Windows has none

    try:
        known, status = _PIDFD_INFO.unpack(
            fcntl.ioctl(descriptor, _PIDFD_GET_INFO, _PIDFD_INFO.pack(_PIDFD_INFO_EXIT, 0))
        )
    except OSError:
        return None
    return int(status) if known & _PIDFD_INFO_EXIT else None
