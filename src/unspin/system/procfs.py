"""Reads what /proc says of other processes. They may end at any moment, so whatever cannot be read is None."""

import contextlib
import os
from typing import NamedTuple

from unspin.words import as_text

_FORKED_WITHOUT_EXEC = 0x40
_SMALL_FILE = 4096
_MAX_COMMAND_BYTES = 1024


class Stat(NamedTuple):
    name: str
    state: str
    parent: int
    forked: bool
    cpu_seconds: float
    threads: int
    birth: int  # clock ticks since boot: with the PID, it identifies a process

    @property
    def has_ended(self) -> bool:
        # A main thread that returned before the others shows as a zombie too.
        return self.state in "ZX" and self.threads <= 1


class Times(NamedTuple):
    cpu: float
    wait: float


class Mapping(NamedTuple):
    start: int
    end: int
    path: str
    is_code: bool = False


class SystemCall(NamedTuple):
    number: int
    arguments: tuple[int, ...]
    stack: int
    address: int  # of the instruction that made it


def _read(path: str, size: int = _SMALL_FILE) -> bytes | None:
    """One system call's worth of a small file. This runs for every thread at every sample, so it is kept bare."""
    try:
        file = os.open(path, os.O_RDONLY)
        try:
            return os.read(file, size)
        finally:
            os.close(file)
    except OSError:
        return None


def _read_whole(path: str) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def stat(pid: int, tid: int | None = None) -> Stat | None:
    data = _read(f"/proc/{pid}/task/{tid}/stat" if tid else f"/proc/{pid}/stat")
    if not data:
        return None
    head, _, tail = data.rpartition(b") ")
    fields = tail.split()
    if len(fields) < 20:
        return None
    return Stat(
        name=as_text(head.partition(b" (")[2]),
        state=fields[0].decode(),
        parent=int(fields[1]),
        forked=bool(int(fields[6]) & _FORKED_WITHOUT_EXEC),
        cpu_seconds=(int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
        threads=int(fields[17]),
        birth=int(fields[19]),
    )


def has_scheduler_statistics() -> bool:
    return (_read("/proc/self/schedstat") or b"0").split()[0] != b"0"


def thread_times(pid: int, tid: int) -> Times | None:
    fields = (_read(f"/proc/{pid}/task/{tid}/schedstat") or b"").split()
    if len(fields) >= 2 and fields[0] != b"0":
        return Times(int(fields[0]) / 1e9, int(fields[1]) / 1e9)
    # Sandboxes keep no scheduler statistics.
    found = stat(pid, tid)
    return Times(found.cpu_seconds, 0.0) if found else None


def thread_name(pid: int, tid: int) -> str:
    return as_text((_read(f"/proc/{pid}/task/{tid}/comm") or b"").removesuffix(b"\n"))


def process_ids() -> set[int]:
    return _numbered("/proc")


def thread_ids(pid: int) -> set[int]:
    return _numbered(f"/proc/{pid}/task")


def has_memory(pid: int) -> bool:
    """A process that ends gives that up before it shows as ended, and what is read of it then seems denied or short."""
    return not (_read(f"/proc/{pid}/statm") or b"0 ").startswith(b"0 ")


def process_of_thread(tid: int) -> int:
    lines = (_read(f"/proc/{tid}/status") or b"").splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith(b"Tgid:")), tid)


def cgroup_membership(pid: int) -> str:
    return as_text(_read(f"/proc/{pid}/cgroup") or b"")


def system_call(pid: int, tid: int | None = None) -> SystemCall | None:
    """The call in which a thread sleeps, by default the main one."""
    fields = (_read(f"/proc/{pid}/task/{tid or pid}/syscall") or b"").split()
    if len(fields) < 9:
        return None
    *arguments, stack, address = (int(field, 16) for field in fields[1:])
    return SystemCall(int(fields[0]), tuple(arguments), stack, address)


def times_slept(pid: int, tid: int) -> int | None:
    fields = (_read(f"/proc/{pid}/task/{tid}/status") or b"").partition(b"\nvoluntary_ctxt_switches:")[2].split()
    return int(fields[0]) if fields else None


def status_of_zombie(pid: int) -> int | None:
    """As wait will give it. The kernel shows 0 to those who may not know, so 0 counts as unknown."""
    fields = (_read(f"/proc/{pid}/stat") or b"").rpartition(b") ")[2].split()
    return (int(fields[49]) or None) if len(fields) > 49 and fields[0] == b"Z" else None


def wait_channel(pid: int) -> bytes:
    """The kernel function in which the main thread sleeps."""
    return _read(f"/proc/{pid}/wchan") or b""


def memory(pid: int, address: int, size: int) -> bytes:
    """Neither attaches to the process nor stops it, but may be denied."""
    try:
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as file:
            return os.pread(file.fileno(), size, address)
    except (OSError, OverflowError):
        return b""


def maps(pid: int) -> bytes | None:
    return _read_whole(f"/proc/{pid}/maps")


def _numbered(folder: str) -> set[int]:
    try:
        return {int(name) for name in os.listdir(folder) if name.isdigit()}
    except OSError:
        return set()


def affinity(tid: int) -> frozenset[int]:
    try:
        return frozenset(os.sched_getaffinity(tid))
    except OSError:
        return frozenset()


def command(pid: int) -> list[str]:
    data = (_read(f"/proc/{pid}/cmdline", _MAX_COMMAND_BYTES) or b"").rstrip(b"\0")
    return [as_text(word) for word in data.split(b"\0")] if data else []


def environment(pid: int) -> dict[str, str] | None:
    """As the process started: later changes do not show in /proc."""
    data = _read_whole(f"/proc/{pid}/environ")
    if data is None:
        return None
    entries = (os.fsdecode(entry).partition("=") for entry in data.split(b"\0"))
    return {name: value for name, equals, value in entries if equals}


def mapped_files(pid: int) -> list[Mapping] | None:
    """The mappings of files that hold code, in order of address."""
    data = maps(pid)
    if data is None:
        return None
    rows = [fields for line in data.split(b"\n") if len(fields := line.split(None, 5)) == 6]
    with_code = {fields[5] for fields in rows if b"x" in fields[1] and fields[5].startswith(b"/")}
    mappings = []
    for fields in rows:
        if fields[5] in with_code:
            start, end = fields[0].split(b"-")
            path = as_text(fields[5].removesuffix(b" (deleted)"))
            mappings.append(Mapping(int(start, 16), int(end, 16), path, b"x" in fields[1]))
    return mappings


def shared_memory(pid: int) -> list[range]:
    """The addresses that other processes may have too: all of them, where that is hidden."""
    if not (data := maps(pid)):
        return [range(1 << 64)]
    rows = (fields for line in data.split(b"\n") if len(fields := line.split(None, 2)) == 3)
    return [range(*(int(end, 16) for end in row[0].split(b"-"))) for row in rows if row[1].endswith(b"s")]


def is_listening(pid: int) -> bool:
    held = set()
    with contextlib.suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with contextlib.suppress(OSError):
                held.add(os.readlink(descriptor))
    if not any(name.startswith("socket:") for name in held):
        return False
    # For each table: the column of the state, the state of a listener, and the column of the inode.
    for table, state, listening, inode in (("tcp", 3, b"0A", 9), ("tcp6", 3, b"0A", 9), ("unix", 3, b"00010000", 6)):
        for row in (line.split() for line in (_read_whole(f"/proc/{pid}/net/{table}") or b"").splitlines()):
            if len(row) > inode and row[state] == listening and f"socket:[{as_text(row[inode])}]" in held:
                return True
    return False


def clear_use_of_files(pid: int) -> bool:
    """Unmarks the pages of mapped files, as the kernel does when it looks for memory to reclaim."""
    try:
        with open(f"/proc/{pid}/clear_refs", "wb", buffering=0) as file:
            return bool(file.write(b"3"))
    except OSError:
        return False


def files_with_used_code(pid: int) -> set[str]:
    """Since `clear_use_of_files`."""
    used = set()
    for entry in (_read_whole(f"/proc/{pid}/smaps") or b"").split(b"\nVmFlags:"):
        heading, _, counters = entry.partition(b"\nSize:")
        fields = heading.rpartition(b"\n")[2].split(None, 5)
        kibibytes = counters.partition(b"\nReferenced:")[2].split(None, 1)[:1]
        if len(fields) == 6 and b"x" in fields[1] and kibibytes not in ([], [b"0"]):
            used.add(as_text(fields[5].removesuffix(b" (deleted)")))
    return used


def cpu_seconds_with_children(pid: int) -> float:
    """Its own CPU time and that of the children it has waited for, however short their lives."""
    fields = (_read(f"/proc/{pid}/stat") or b"").rpartition(b") ")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
