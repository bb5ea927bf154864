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

_GET_ROBUST_LIST = {"x86_64": 274, "aarch64": 100}
# glibc's record of a thread has its start routine and argument in this stretch after its robust list, past the
# thread-specific values, which may point anywhere.
_START_ROUTINE_FROM = 816
_START_ROUTINE_WORDS = 16
_MAX_SEARCHED_BYTES = 256 << 20
_STACK_WORDS = 512
# Every wait passes through these.
_SYSTEM_LIBRARIES = ("libc.", "libc-", "libpthread", "libstdc++", "libc++", "libgcc_s", "ld-", "libunspin")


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

    def _mapping_at(self, address: int) -> procfs.Mapping | None:
        index = bisect.bisect_right(self._starts, address) - 1
        return self._mappings[index] if index >= 0 and address < self._mappings[index].end else None

    def file_at(self, address: int) -> str:
        return mapping.path if (mapping := self._mapping_at(address)) else ""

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

    def sleeping_in(self, call: procfs.SystemCall) -> str:
        """The file that made this futex call, or "futex" where the call does not tell."""
        path = self.file_at(call.address)
        if platform.machine() != "x86_64" and "/libc." in path:
            return "futex"  # only on x86-64 does libgomp make the call itself, and not through libc
        return os.path.basename(path)

    def waiting_under(self, call: procfs.SystemCall) -> str:
        """The file on whose behalf the call was made: the first, past the system's, that the stack would return to."""
        addresses = (call.address, *self._read_words(call.stack, _STACK_WORDS))
        names = (os.path.basename(found.path) for found in map(self._mapping_at, addresses) if found and found.is_code)
        return next((name for name in names if not name.startswith(_SYSTEM_LIBRARIES)), "")

    def _read_words(self, address: int, count: int) -> tuple[int, ...]:
        data = procfs.memory(self._pid, address, count * 8)
        return struct.unpack_from(f"{len(data) // 8}Q", data)


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _robust_list_of(tid: int) -> int:
    number = _GET_ROBUST_LIST.get(platform.machine())
    head, size = ctypes.c_uint64(), ctypes.c_uint64()
    if number is None or _libc().syscall(ctypes.c_long(number), tid, ctypes.byref(head), ctypes.byref(size)):
        return 0
    return head.value
