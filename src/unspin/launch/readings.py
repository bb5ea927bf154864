"""What a running process has done so far: the runtime's counters, and the kernel's times."""

import ctypes
import os
import sys
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from unspin import native
from unspin.launch import counters
from unspin.startup import handover
from unspin.system import cgroups, procfs, segments
from unspin.system.files import SystemFiles

NO_METRICS = "UNSPIN_NO_METRICS"


class Throttling(NamedTuple):
    quota: cgroups.Quota
    seconds: float  # since the cgroup was made, for all that is in it


class Reading(NamedTuple):
    pid: int
    stat: procfs.Stat
    has_runtime: bool | None  # None where we may not know
    memory: bytes | None  # None until it first counts, and where we cannot read that
    is_denied: bool
    waits: dict[int, float]  # for a CPU, by living thread
    throttling: Throttling | None


class Metrics(NamedTuple):
    """Counts and times since the start. docs/metrics.md explains each."""

    active: bool
    regions: int
    regions_folded: int
    regions_run_by_caller: int
    rescues: int
    threads_created: int
    passed_through: int
    pass_through_reasons: dict[str, int]
    openblas_waits: int
    cpu_seconds: float
    work_seconds: float
    spin_seconds: float
    wait_seconds: float | None  # None where the kernel keeps no such statistics
    throttled_seconds: float
    quota_cpus: float | None

    def to_dict(self) -> dict[str, object]:
        return self._asdict()


def read_processes(pids: Iterable[int]) -> list[Reading]:
    """Those that have ended are left out."""
    readings, throttlings = [], dict[str, Throttling | None]()
    for pid in pids:
        if (groups := procfs.cgroup_membership(pid)) not in throttlings:
            throttlings[groups] = _throttling(pid)
        runtime = _own_runtime() if pid == os.getpid() else _runtime_of(pid)
        waits = {tid: times.wait for tid in procfs.thread_ids(pid) if (times := procfs.thread_times(pid, tid))}
        if (stat := procfs.stat(pid)) and not stat.has_ended:
            readings.append(Reading(pid, stat, *runtime, waits, throttlings[groups]))
    return readings


def counts_of(readings: Sequence[Reading]) -> counters.Counts:
    return counters.read_counts(*(reading.memory for reading in readings if reading.memory))


def _own_runtime() -> tuple[bool, bytes | None, bool]:
    everything = ctypes.CDLL(None) if sys.platform == "linux" else None
    if not hasattr(everything, "unspin_enable") or handover.is_disabled(os.environ):
        return False, None, False
    # An environment's copy may be older than this package.
    if find := getattr(everything, "unspin_counters", None):
        find.restype = ctypes.c_void_p
        if address := find():
            return True, ctypes.string_at(address, counters.SIZE), False
    return True, None, False


def _runtime_of(pid: int) -> tuple[bool | None, bytes | None, bool]:
    maps = procfs.maps(pid)
    found = list(segments.contents(pid, maps, counters.SIZE))
    if maps and not found and _filters(pid) != _filters(1):
        found = _unshared_counters(pid, maps)
    # Between a fork and what follows it, a child shows its parent's segment.
    memory = next((each for each in found if counters.owner_of(each) == _innermost_pid(pid)), None)
    if memory:
        return True, memory, False
    if maps is None:
        return None, None, True
    return f"/{native.RUNTIME}".encode() in maps, None, b"" in found


def _unshared_counters(pid: int, maps: bytes) -> list[bytes]:
    """Of a process that takes no segment for fear of its seccomp filter. Yama may deny this, and logs it if so."""
    lines = (line for line in maps.split(b"\n") if b" rw-p " in line and f"/{native.RUNTIME}".encode() in line)
    spans = ([int(address, 16) for address in line.split()[0].split(b"-")] for line in lines)
    return [found for start, end in spans if (found := counters.find_in(procfs.memory(pid, start, end - start)))]


def _status_lines(pid: int, start: str) -> list[str]:
    lines = (SystemFiles(pid=pid).process_text("status") or "").splitlines()
    return [line for line in lines if line.startswith(start)]


def _filters(pid: int) -> list[str]:
    return _status_lines(pid, "Seccomp")


def _innermost_pid(pid: int) -> int:
    return next((int(line.split()[-1]) for line in _status_lines(pid, "NSpid:")), pid)


def _throttling(pid: int) -> Throttling | None:
    files = SystemFiles(pid=pid)
    hierarchy = cgroups.find_hierarchy(files, "cpu")
    quota = hierarchy and cgroups.tightest_quota(files, hierarchy)
    return Throttling(quota, cgroups.throttled_seconds(quota) or 0.0) if quota else None
