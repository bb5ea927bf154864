"""Says which pool a library is, and whose code a thread of an unobserved process runs or sleeps in."""

import bisect
import contextlib
import ctypes
import functools
import os
import platform
import struct

from unspin import native
from unspin.catalog import POOLS, pool_for_library
from unspin.observe import layout
from unspin.record.model import OTHER, PYTHON, UNSPIN, Library
from unspin.system import procfs
from unspin.system.files import holds_text

_SYSTEM_CALLS = {"x86_64": {"get_robust_list": 274, "futex": 202}, "aarch64": {"get_robust_list": 100, "futex": 98}}
# glibc's record of a thread has its start routine and argument in this stretch after its robust list, past the
# thread-specific values, which may point anywhere.
_START_ROUTINE_FROM = 816
_START_ROUTINE_WORDS = 16
_MAX_SEARCHED_BYTES = 256 << 20


@functools.lru_cache(maxsize=4096)
def pool_of_library(path: str, runtime_kind: int | None = None) -> str:
    """Empty for a library that is no pool. What the observer saw of a runtime outweighs its file name."""
    pool = pool_for_library(path)
    name = pool.name if pool else UNSPIN if os.path.basename(path) == native.RUNTIME else ""
    if runtime_kind == layout.GNU_RUNTIME:
        return "gnu-openmp"
    if runtime_kind == layout.KMP_RUNTIME and name != "intel-openmp":
        return "llvm-openmp"
    return name


def describe_library(path: str, runtime_kind: int | None = None, loaded: float = 0.0) -> Library | None:
    """None for a library that has no bearing on threads."""
    name, pool = os.path.basename(path), pool_of_library(path, runtime_kind)
    if not pool and not (name.startswith("lib") and "malloc" in name):
        return None
    return Library(name=name, path=path, pool=pool, openmp=POOLS[pool].family if pool in POOLS else "", loaded=loaded)


def is_python(path: str) -> bool:
    return os.path.basename(path).startswith(("python", "libpython", "pypy", "libpypy"))


@functools.lru_cache(maxsize=4096)
def pool_of_threads(path: str, runtime_kind: int | None = None) -> str:
    """The pool of threads that start in this file."""
    if pool := pool_of_library(path, runtime_kind):
        return pool
    return PYTHON if is_python(path) else _linked_in(path)


def _linked_in(path: str) -> str:
    """A pool that has no file of its own, such as rayon, is given away by a text in the file of its user."""
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= _MAX_SEARCHED_BYTES:
            hidden = (pool for pool in POOLS.values() if pool.marker and not pool.linux)
            return next((pool.name for pool in hidden if holds_text(path, pool.marker, _MAX_SEARCHED_BYTES)), OTHER)
    return OTHER


class AddressSpace:
    """A process's mapped files. Reading its memory may be denied."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        mappings = procfs.mapped_files(pid)
        self.is_denied = mappings is None
        self._mappings = mappings or []
        self._starts = [mapping.start for mapping in self._mappings]

    @functools.cached_property
    def can_read_memory(self) -> bool:
        return bool(self._starts and self._read_words(self._starts[0], 1) and _robust_list_of(self._pid))

    def paths(self) -> list[str]:
        return list(dict.fromkeys(mapping.path for mapping in self._mappings))

    def file_at(self, address: int) -> str:
        index = bisect.bisect_right(self._starts, address) - 1
        return self._mappings[index].path if index >= 0 and address < self._mappings[index].end else ""

    def owner_of(self, tid: int) -> str:
        """The file that holds a thread's start routine, or empty where that cannot be read."""
        record = _robust_list_of(tid)
        words = self._read_words(record + _START_ROUTINE_FROM, _START_ROUTINE_WORDS) if record else ()
        found = [(index, path) for index, word in enumerate(words) if (path := self.file_at(word))]
        if not found:
            return ""
        index, path = found[0]
        if "/libstdc++" in path and index + 1 < len(words):
            # Every std::thread starts there, on an object whose virtual table lies in the library that made it.
            return next((self.file_at(table) for table in self._read_words(words[index + 1], 1)), "") or path
        return path

    def sleeping_in(self) -> str:
        """The file in which the main thread waits on a futex, "futex" where that is hidden, or else empty."""
        if (call := procfs.system_call(self._pid)) is None:
            return "futex" if b"futex" in procfs.wait_channel(self._pid) else ""
        number, address = call
        if number != _SYSTEM_CALLS.get(platform.machine(), {}).get("futex"):
            return ""
        path = self.file_at(address)
        if platform.machine() != "x86_64" and "/libc." in path:
            return "futex"  # only on x86-64 does libgomp make the call itself, and not through libc
        return os.path.basename(path)

    def _read_words(self, address: int, count: int) -> tuple[int, ...]:
        data = procfs.memory(self._pid, address, count * 8)
        return struct.unpack_from(f"{len(data) // 8}Q", data)


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _robust_list_of(tid: int) -> int:
    number = _SYSTEM_CALLS.get(platform.machine(), {}).get("get_robust_list")
    head, size = ctypes.c_uint64(), ctypes.c_uint64()
    if number is None or _libc().syscall(ctypes.c_long(number), tid, ctypes.byref(head), ctypes.byref(size)):
        return 0
    return head.value
