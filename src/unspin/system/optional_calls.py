"""System calls that a build of Python may lack, and that a kernel or a seccomp filter may refuse.

conda-forge builds Python against an old glibc, so its `os` has neither `memfd_create` nor `pidfd_open`. No other file
names a call of that kind.
"""

import contextlib
import ctypes
import errno
import os
import sys
import tempfile
from collections.abc import Iterator

_PIDFD_OPEN = 434  # on x86-64 and aarch64 alike; glibc has had a function for it only since 2.36
_MFD_CLOEXEC = 1
# A process that touches a new page of a mapped file dies if its file system is full.
_LEAST_FREE_BYTES = 16 << 20


def process_descriptor(pid: int) -> int | None:
    try:
        return _call("syscall", *map(ctypes.c_long, (_PIDFD_OPEN, pid, 0)))
    except OSError:
        return None


@contextlib.contextmanager
def shared_file(name: str) -> Iterator[tuple[int, str]]:
    """An empty file's descriptor, and a path by which only this user can open it. Its mappings show `name`.

    Where there is a /proc it is in no folder, so it cannot be left behind however we end.
    """
    with contextlib.ExitStack() as stack:
        try:
            descriptors = f"/proc/{os.readlink('/proc/self')}/fd"
        except OSError:
            file = stack.enter_context(tempfile.NamedTemporaryFile(prefix=f"{name}-", dir=_roomy_folder()))
            descriptor, path = file.fileno(), file.name
        else:
            descriptor = _unlisted_file(name)
            stack.callback(os.close, descriptor)
            os.fchmod(descriptor, 0o600)
            path = f"{descriptors}/{descriptor}"
        yield descriptor, path


def clear_pages(descriptor: int, offset: int, size: int) -> None:
    """Zeroes part of a shared file, and gives its memory back where that is possible."""
    import mmap

    try:
        with mmap.mmap(descriptor, size, offset=offset) as pages:
            pages.madvise(mmap.MADV_REMOVE)
    except (OSError, AttributeError):
        os.pwrite(descriptor, bytes(len(os.pread(descriptor, size, offset).rstrip(b"\0"))), offset)


def _unlisted_file(name: str) -> int:
    try:
        return _call("memfd_create", name.encode(), _MFD_CLOEXEC)
    except OSError:
        descriptor, path = tempfile.mkstemp(prefix=f"{name}-", dir=_roomy_folder())
        os.remove(path)
        return descriptor


def _roomy_folder() -> str:
    def has_room(folder: str) -> bool:
        with contextlib.suppress(OSError):
            space = os.statvfs(folder)
            return os.access(folder, os.W_OK) and space.f_bavail * space.f_frsize >= _LEAST_FREE_BYTES
        return False

    return "/dev/shm" if has_room("/dev/shm") else tempfile.gettempdir()


def _call(name: str, *arguments: object) -> int:
    """Through the C library on every Python, so that there is one way to test."""
    function = getattr(ctypes.CDLL(None, use_errno=True), name, None) if sys.platform == "linux" else None
    if function is None or (result := int(function(*arguments))) < 0:
        number = ctypes.get_errno() if function else errno.ENOSYS
        raise OSError(number, os.strerror(number))
    return result
