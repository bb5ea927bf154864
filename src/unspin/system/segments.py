"""Reads the System V segments that native/base/segment.c makes. It takes no ptrace, so Yama has no say."""

import ctypes
import os
from collections.abc import Iterator

from unspin.system import procfs
from unspin.system.files import SystemFiles

_NAME = b" /SYSV1e5b1a"  # the kernel names a mapping by the key that its segment had
_READ_ONLY = 0o10000
_FAILED = ctypes.c_void_p(-1).value


def contents(pid: int, maps: bytes | None, size: int) -> Iterator[bytes]:
    """Of the segments that the process has, given its maps where we may read those. Empty for one that is denied."""
    shares_namespace = _namespace(pid) in (None, _namespace("self"))
    if maps is None:
        # A process that has changed its user hides its maps even from that user.
        yield from (_attached(number, size) for number in _made_by(pid, size))
        return
    for fields in (line.split() for line in maps.split(b"\n") if _NAME in line):
        start, end = (int(address, 16) for address in fields[0].split(b"-"))
        if end - start >= size:
            # From outside its container the segment's number means nothing.
            yield (shares_namespace and _attached(int(fields[4]), size)) or procfs.memory(pid, start, size)


def _namespace(pid: int | str) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/ns/ipc")
    except OSError:
        return None


def _made_by(pid: int, size: int) -> list[int]:
    rows = (line.split() for line in (SystemFiles().text("/proc/sysvipc/shm") or "").splitlines())
    return [int(row[1]) for row in rows if row[3:5] == [str(size), str(pid)]]


def _attached(number: int, size: int) -> bytes:
    libc = ctypes.CDLL(None)
    libc.shmat.restype = ctypes.c_void_p
    address = libc.shmat(number, None, _READ_ONLY)
    if address == _FAILED:
        return b""
    try:
        return ctypes.string_at(address, size)
    finally:
        libc.shmdt(ctypes.c_void_p(address))
