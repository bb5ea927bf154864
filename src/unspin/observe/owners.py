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
from unspin.observe.python_frames import PythonFrames
from unspin.observe.unwinding import frame_size
from unspin.record.model import OTHER, PYTHON, UNSPIN, Library
from unspin.system import procfs
from unspin.system.elf import Elf
from unspin.system.files import holds_text, mapped

_GET_ROBUST_LIST = {"x86_64": 274, "aarch64": 100}
# glibc's record of a thread has its start routine and argument in this stretch after its robust list, past the
# thread-specific values, which may point anywhere.
_START_ROUTINE_FROM = 816
_START_ROUTINE_WORDS = 16
_MAX_SEARCHED_BYTES = 256 << 20
_STACK_WORDS = 512
_MOST_SYSTEM_FRAMES = 16
_SMALL = 1 << 12
# Every wait passes through these.
_SYSTEM_LIBRARIES = ("libc.", "libc-", "libpthread", "libstdc++", "libc++", "libgcc_s", "ld-", "libunspin")


@functools.lru_cache(maxsize=4096)
def pool_of_library(path: str, runtime_kind: int | None = None) -> str:
    """Empty for a library that is no pool. What the observer saw of a runtime outweighs its file name."""
    pool = pool_for_library(path)
    name = pool.name if pool else UNSPIN if os.path.basename(path) == native.RUNTIME else ""
    if runtime_kind == layout.RuntimeKind.GNU_RUNTIME:
        return "gnu-openmp"
    if runtime_kind == layout.RuntimeKind.KMP_RUNTIME and name != "intel-openmp":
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


@functools.lru_cache(maxsize=4096)
def _needed_by(path: str) -> tuple[str, ...]:
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path):
            with mapped(path) as image:
                return tuple(map(os.fsdecode, Elf(image).dynamic().needed))
    return ()


def _is_the_systems(path: str) -> bool:
    return os.path.basename(path).startswith(_SYSTEM_LIBRARIES)


class AddressSpace:
    """A process's mapped files. Reading its memory may be denied."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        mappings = procfs.mapped_files(pid)
        self.is_denied = mappings is None
        self._mappings = mappings or []
        self._starts = [mapping.start for mapping in self._mappings]
        self._frame_sizes: dict[int, int | None] = {}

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
        address, stack = call.address, call.stack
        for _ in range(_MOST_SYSTEM_FRAMES):
            if not (size := self._system_frame_size(address)):
                break
            stack += size
            address = next(iter(self._read_words(stack - 8, 1)), 0)
        # Where the frames cannot be followed, any word may be the return address. But a small number that was written
        # over half of an old pointer is not, though it points into a library that lies across a multiple of 4 GiB.
        words = (word for word in self._read_words(stack, _STACK_WORDS) if (word + _SMALL) & 0xFFFFFFFF > 2 * _SMALL)
        found = (mapping for mapping in map(self._mapping_at, (address, *words)) if mapping and mapping.is_code)
        return next((mapping.path for mapping in found if not _is_the_systems(mapping.path)), "")

    def _system_frame_size(self, address: int) -> int | None:
        if address not in self._frame_sizes:
            path, size = self.file_at(address), None
            if _is_the_systems(path) and platform.machine() == "x86_64":
                base = next(mapping.start for mapping in self._mappings if mapping.path == path)
                size = frame_size(lambda at, length: procfs.memory(self._pid, base + at, length), address - 1 - base)
            self._frame_sizes[address] = size
        return self._frame_sizes[address]

    def linked_from(self, path: str) -> set[str]:
        """The file, and the mapped ones that it needs, directly or not. A file's name may go on past its soname."""
        names = {each: os.path.basename(each) for each in self.paths()}
        found = [path]
        for each in found:
            needed = _needed_by(each)
            found += [other for other, name in names.items() if other not in found and name.startswith(needed)]
        return set(found)

    def python_stack(self, tid: int) -> list[tuple[str, int]]:
        record = _robust_list_of(tid)
        values = self._read_words(record, _START_ROUTINE_FROM // 8) if record else ()
        return PythonFrames(functools.partial(procfs.memory, self._pid)).stack(values)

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
