"""Writes files in one step, so that neither a reader nor a failure finds half of one."""

import contextlib
import errno
import os
import shutil
import stat

from unspin.errors import UnspinError

StrPath = str | os.PathLike[str]
# The file may be written but not replaced: it is another user's, in a closed folder, or mounted by itself.
_IRREPLACEABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.EINVAL)
_MOST_LINKS = 40


def check_writable(path: str) -> None:
    """Call this before the work, so that a mistyped path does not cost a long run."""
    folder = os.path.dirname(path) or "."
    if not path:
        raise UnspinError("the name of the file to write is empty")
    if os.path.isdir(path):
        raise UnspinError(f"cannot write {path}: it is a folder")
    if not os.path.isdir(folder):
        raise UnspinError(f"cannot write {path}: there is no folder {folder}")
    if _descriptor_named(path) is None and not os.access(path if os.path.exists(path) else folder, os.W_OK):
        raise UnspinError(f"cannot write {path}: permission denied")


def save_file(path: StrPath, data: bytes) -> None:
    """`replace_file`, for a file that the user named."""
    try:
        replace_file(path, data)
    except OSError as error:
        raise UnspinError(f"cannot write {os.fspath(path)}: {error.strerror}") from None


def replace_file(path: StrPath, data: bytes) -> None:
    """A file keeps its mode and owner, and a link its target. A stream, such as a pipe or /dev/stdout, is added to."""
    descriptor = _descriptor_named(os.fspath(path))
    try:
        earlier = os.stat(path)
    except FileNotFoundError:
        earlier = None
    if descriptor is not None or (earlier and not stat.S_ISREG(earlier.st_mode)):
        with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
            stream.write(data)
    elif earlier and not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))
    else:
        try:
            _swap(os.path.realpath(path), data, earlier)
        except OSError as error:
            if not earlier or error.errno not in _IRREPLACEABLE:
                raise
            _overwrite(path, data)


def _descriptor_named(path: str) -> int | None:
    """For /dev/stdout and its kin. Their link may end at a log, which is not ours to replace or to empty."""
    for _ in range(_MOST_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and len(name) < 10 and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def _swap(target: str, data: bytes, earlier: os.stat_result | None) -> None:
    draft = os.path.join(os.path.dirname(target), f".unspin-{os.urandom(8).hex()}.tmp")
    mode = 0o600 if earlier else 0o666
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file:
            if earlier:
                own = os.fstat(file.fileno())
                if (own.st_uid, own.st_gid) != (earlier.st_uid, earlier.st_gid):
                    os.chown(draft, earlier.st_uid, earlier.st_gid)
                shutil.copystat(target, draft)  # with its access lists
                os.utime(draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.remove(draft)
        raise


def _overwrite(path: StrPath, data: bytes) -> None:
    """The file grows first, so that a full disk stops this before any earlier byte has changed."""
    size = os.path.getsize(path)
    try:
        with open(path, "ab") as file:
            file.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with open(path, "r+b") as file:
        file.write(data)
        file.truncate()
